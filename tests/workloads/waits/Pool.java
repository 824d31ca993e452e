import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/**
 * 300 workers that share 1,000 empty tasks a second, until it is killed. Under glibc 2.41 each
 * worker's futex counts its wake-ups, and so has a locked mutex's value within the first second.
 */
public class Pool {
    public static void main(String[] arguments) throws InterruptedException {
        ExecutorService pool = Executors.newFixedThreadPool(300);

        for (long task = 0;; task++) {
            pool.execute(() -> {});
            Thread.sleep(1);
            if (task == 300)
                System.out.println("ready");
        }
    }
}
