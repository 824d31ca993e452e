import com.sun.net.httpserver.HttpServer;
import java.io.InputStream;
import java.net.InetSocketAddress;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

/**
 * A Java program with one of several troubles. Usage: Shop MODE [ARGUMENT]
 * It prints one line once the trouble has begun: "ready", or with `stacks`, the JVM's own.
 */
public class Shop {
    static final Object prices = new Object();
    static final ReentrantLock pricesLock = new ReentrantLock();
    static volatile long sink;

    static void pause(long milliseconds) {
        try {
            Thread.sleep(milliseconds);
        } catch (InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }

    static Thread start(String name, Runnable body) {
        Thread thread = new Thread(body, name);
        thread.start();
        return thread;
    }

    static void repeat(String name, long pause, Runnable body) {
        start(name, () -> {
            for (;; pause(pause))
                body.run();
        });
    }

    static void reloadPrices(boolean usesMonitor) {
        try {
            if (usesMonitor) {
                synchronized (prices) {
                    Thread.sleep(200);
                }
                return;
            }
            pricesLock.lock();
            Thread.sleep(200);
            pricesLock.unlock();
        } catch (InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }

    static void reserve(boolean usesMonitor) {
        if (usesMonitor) {
            synchronized (prices) {
                sink++;
            }
            return;
        }
        pricesLock.lock();
        sink++;
        pricesLock.unlock();
    }

    static void contend(boolean usesMonitor) {
        repeat("price-reloader", 50, () -> reloadPrices(usesMonitor));
        for (int i = 0; i < 6; i++)
            repeat("checkout-" + i, 5, () -> reserve(usesMonitor));
    }

    /** The holders take turns, and each awaits a future at a new depth, as if it had been recompiled. */
    static void awaitRates() {
        ScheduledExecutorService client = Executors.newSingleThreadScheduledExecutor();
        for (int i = 0; i < 4; i++)
            repeat("checkout-" + i, 5, () -> nest(new Random().nextInt(100), () -> {
                synchronized (prices) {
                    CompletableFuture<Long> rate = new CompletableFuture<>();
                    client.schedule(() -> rate.complete(1L), 150, TimeUnit.MILLISECONDS);
                    sink = rate.join();
                }
            }));
    }

    static void nest(int depth, Runnable body) {
        if (depth > 0)
            nest(depth - 1, body);
        else
            body.run();
    }

    static void transfer(Object from, Object to, Phaser bothHaveOne) {
        if (from instanceof Lock first && to instanceof Lock second) {
            first.lock();
            bothHaveOne.arriveAndAwaitAdvance();
            second.lock();
        }
        synchronized (from) {
            bothHaveOne.arriveAndAwaitAdvance();
            synchronized (to) {
                sink++;
            }
        }
    }

    static void deadlock(Object first, Object second) {
        Phaser bothHaveOne = new Phaser(2);
        start("pay-1", () -> transfer(first, second, bothHaveOne));
        start("pay-2", () -> transfer(second, first, bothHaveOne));
    }

    static final List<int[]> catalogue = new ArrayList<>();

    static void trimCaches() {
        System.gc();
    }

    static void collect() {
        for (int i = 0; i < 3_000_000; i++)
            catalogue.add(new int[2]);
        repeat("janitor", 200, Shop::trimCaches);
        for (int i = 0; i < 4; i++)
            repeat("checkout-" + i, 5, () -> reserve(true));
    }

    static void serve(int port) throws Exception {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", port), 0);
        server.setExecutor(Executors.newFixedThreadPool(20));
        server.createContext("/", exchange -> {
            reserve(true);
            reserve(false);
            exchange.sendResponseHeaders(204, -1);
            exchange.close();
        });
        server.start();
        Executors.newScheduledThreadPool(2).scheduleAtFixedRate(() -> sink++, 0, 100, TimeUnit.MILLISECONDS);
    }

    static long inlined(Runnable wait) {
        wait.run();
        return sink;
    }

    static long compiled(Runnable wait) {
        return inlined(wait) + 1;
    }

    static long descend(int depth, Runnable wait) {
        if (depth > 0)
            return descend(depth - 1, wait) + 1;
        for (int i = 0; i < 20000; i++)
            sink = compiled(() -> sink++) + compiled(() -> sink--) + compiled(() -> sink = 0);
        return compiled(wait);
    }

    static String describe(Thread thread) {
        StringJoiner frames = new StringJoiner(",", "\"" + thread.getName() + "\":[", "]");
        for (StackTraceElement frame : thread.getStackTrace()) {
            if (frame.getFileName() != null)
                frames.add(String.format("[\"%s.%s\",\"%s\",%d]", frame.getClassName(), frame.getMethodName(),
                                         frame.getFileName(), Math.max(frame.getLineNumber(), 0)));
        }
        return frames.toString();
    }

    /** Run with -Xbatch, so that the methods are compiled by the time that they wait. */
    static void stacks() {
        Map<String, Runnable> waits = Map.of(
            "sleeper", () -> pause(1_000_000), "enterer", () -> reserve(true), "locker", () -> reserve(false),
            "reader", () -> new Scanner(System.in).nextLine());
        List<Thread> threads = new ArrayList<>();
        pricesLock.lock();
        synchronized (prices) {
            waits.forEach((name, wait) -> threads.add(start(name, () -> descend(20, wait))));
            String last = "", now = "";
            do {
                pause(200);
                last = now;
                now = "{" + String.join(",", threads.stream().map(Shop::describe).toList()) + "}";
            } while (!now.equals(last) || now.split("Shop.inlined").length <= threads.size());
            System.out.println(now);
            pause(1_000_000);
        }
    }

    public static class Work_00000 implements Runnable {
        static long inner_00000(int count) {
            long sum = 0;
            for (int i = 0; i < count; i++)
                sum += i % 7;
            return sum;
        }

        static long outer_00000() {
            long sum = 0;
            for (int i = 0; i < 3000; i++)
                sum += inner_00000(1000);
            return sum;
        }

        public void run() {
            if (outer_00000() == 0)
                throw new IllegalStateException();
        }
    }

    /** Runs classes that are compiled and soon unloaded. Each outer_N calls only inner_N, in a thread named for N. */
    static void churn() throws Exception {
        String code;
        try (InputStream file = Shop.class.getResourceAsStream("Shop$Work_00000.class")) {
            code = new String(file.readAllBytes(), "ISO-8859-1");
        }
        for (int number = 1;; number++) {
            byte[] bytes = code.replace("_00000", String.format("_%05d", number % 100000)).getBytes("ISO-8859-1");
            Class<?> loaded = new ClassLoader() {
                Class<?> load() {
                    return defineClass(null, bytes, 0, bytes.length);
                }
            }.load();
            // Threads whose names differ only in digits share their samples, so these are letters.
            StringBuilder name = new StringBuilder("work-");
            String.format("%05d", number % 100000).chars().forEach(digit -> name.append((char) (digit - '0' + 'a')));
            start(name.toString(), (Runnable) loaded.getConstructor().newInstance()).join();
            if (number % 5 == 0)
                System.gc();
        }
    }

    public static void main(String[] arguments) throws Exception {
        switch (arguments[0]) {
        case "monitor" -> contend(true);
        case "lock" -> contend(false);
        case "monitor_deadlock" -> deadlock(new Object(), new Object());
        case "lock_deadlock" -> deadlock(new ReentrantLock(), new ReentrantLock());
        case "future" -> awaitRates();
        case "collect" -> collect();
        case "healthy" -> serve(Integer.parseInt(arguments[1]));
        case "stacks" -> stacks();
        }
        System.out.println("ready");
        if (arguments[0].equals("churn"))
            churn();
    }
}
