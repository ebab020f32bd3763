fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    prost_build::Config::new()
        .extern_path(".hadoop.common", "::heddle_common::proto")
        .extern_path(".hadoop.yarn", "::heddle_yarn::proto")
        .compile_fds(protox::compile(
            ["mapreduce_client.proto"],
            ["proto", "../yarn/proto", "../common/proto"],
        )?)?;
    Ok(())
}
