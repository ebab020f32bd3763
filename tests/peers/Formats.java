import java.io.OutputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.SequenceFile.CompressionType;
import org.apache.hadoop.io.SequenceFile.Writer;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.util.ReflectionUtils;

/** Stores the lines of ./words with each codec that the arguments name: as text, and as SequenceFiles. */
public class Formats {
  public static void main(String[] codecs) throws Exception {
    Configuration conf = new Configuration();
    byte[] words = java.nio.file.Files.readAllBytes(java.nio.file.Path.of("words"));
    for (String name : codecs) {
      CompressionCodec codec = (CompressionCodec) ReflectionUtils.newInstance(Class.forName(name), conf);
      Path text = new Path("text/words" + codec.getDefaultExtension());
      try (OutputStream out = codec.createOutputStream(FileSystem.getLocal(conf).create(text))) {
        out.write(words, 0, 1000);
        out.write(words, 1000, words.length - 1000);
      }
      if (!name.startsWith("org.apache")) continue;
      for (CompressionType type : CompressionType.values()) {
        Path pairs = new Path("pairs/" + type + codec.getDefaultExtension());
        try (Writer out = SequenceFile.createWriter(conf, Writer.file(pairs), Writer.compression(type, codec),
            Writer.keyClass(LongWritable.class), Writer.valueClass(Text.class))) {
          long number = 0;
          for (String line : new String(words).split("\n")) out.append(new LongWritable(number++), new Text(line));
        }
      }
    }
  }
}
