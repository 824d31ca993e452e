import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Fifty workers that share 400 empty tasks a second, until it is killed. */
public class Pool {
    public static void main(String[] arguments) throws InterruptedException {
        ExecutorService pool = Executors.newFixedThreadPool(50);

        for (long task = 0;; task++) {
            pool.execute(() -> {});
            Thread.sleep(2 + task % 2);
            if (task == 100)
                System.out.println("ready");
        }
    }
}
