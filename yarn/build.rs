fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files =
        ["records", "calls", "reports", "admin", "tracker", "waits"].map(|name| format!("yarn_{name}.proto"));
    prost_build::Config::new()
        .extern_path(".hadoop.common", "::heddle_common::proto")
        .include_file("packages.rs")
        .compile_fds(protox::compile(files, ["proto", "../common/proto"])?)?;
    Ok(())
}
