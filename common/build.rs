fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["ha.proto", "ipc.proto", "security.proto"], ["proto"])?;
    Ok(prost_build::Config::new().compile_fds(descriptors)?)
}
