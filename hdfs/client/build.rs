fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = ["hdfs.proto", "namenode.proto", "transfer.proto", "internal.proto"];
    prost_build::Config::new()
        .extern_path(".hadoop.common", "::heddle_common::proto")
        .compile_fds(protox::compile(files, ["proto", "../../common/proto"])?)?;
    Ok(())
}
