import java.io.File;
import java.util.jar.JarFile;
import org.apache.hadoop.thirdparty.protobuf.DescriptorProtos.FileDescriptorSet;
import org.apache.hadoop.thirdparty.protobuf.Descriptors.FileDescriptor;

/** Writes the protobuf descriptors compiled into the Hadoop jars of one folder, as a FileDescriptorSet. */
public class Descriptors {
  public static void main(String[] args) throws Exception {
    FileDescriptorSet.Builder set = FileDescriptorSet.newBuilder();
    for (File file : new File(args[0]).listFiles((dir, name) -> name.matches("hadoop-.*\\d\\.jar"))) {
      try (JarFile jar = new JarFile(file)) {
        for (String entry : jar.stream().map(Object::toString).toList()) {
          // That one serves old clients, and is compiled for another protobuf library.
          boolean isLegacy = entry.endsWith("/ProtobufRpcEngineProtos.class");
          if (!isLegacy && entry.matches("org/apache/hadoop/.*proto(buf)?/\\w+Protos\\.class")) {
            Class<?> outer = Class.forName(entry.replace(".class", "").replace('/', '.'));
            set.addFile(((FileDescriptor) outer.getMethod("getDescriptor").invoke(null)).toProto());
          }
        }
      }
    }
    set.build().writeTo(System.out);
    System.out.flush();
  }
}
