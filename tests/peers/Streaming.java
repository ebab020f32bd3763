import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.streaming.StreamJob;
import org.apache.hadoop.util.ToolRunner;

/** Runs a streaming job for each line of ./jobs, which has a NUL between the arguments, all in one JVM. */
public class Streaming {
  public static void main(String[] unused) throws Exception {
    for (String line : Files.readAllLines(Path.of("jobs"))) {
      if (ToolRunner.run(new Configuration(), new StreamJob(), line.split("\0")) != 0) {
        System.err.println("This job failed: " + line.replace('\0', ' '));
        System.exit(1);
      }
    }
    System.exit(0);
  }
}
