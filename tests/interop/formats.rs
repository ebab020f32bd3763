//! Each side reads what the other wrote, in every format and codec.
//!
//! Stock has zstd only through its native library, and LZO not at all. For those the other side is the `zstd` and
//! `lzop` commands, and the Hadoop codecs of aircompressor.

use heddle_harness::stock::{QUICK_JVM, SHELL, java};
use heddle_harness::{CommandExt, Sandbox, made_up_text, repository, sorted_lines};

use crate::HEDDLE;

const STOCK_CODECS: [&str; 5] = ["Default", "Gzip", "BZip2", "Lz4", "Snappy"];
const AIRLIFT_CODECS: [(&str, &str); 3] = [
    ("lzo", "io.airlift.compress.lzo.LzoCodec"),
    ("lzop", "io.airlift.compress.lzo.LzopCodec"),
    ("zstd", "io.airlift.compress.zstd.ZstdCodec"),
];
const COMPRESS: &str = "-Dmapreduce.output.fileoutputformat.compress";

fn stock_classes() -> [String; 5] {
    STOCK_CODECS.map(|name| format!("org.apache.hadoop.io.compress.{name}Codec"))
}

fn stock(sandbox: &Sandbox, class: &str) -> std::process::Command {
    let mut command = java(&sandbox.path(""), &QUICK_JVM, class);
    command.current_dir(sandbox.path(""));
    command
}

/// Long lines, since a codec is slow to start for each record.
fn sandbox_with_words() -> (Sandbox, String) {
    let sandbox = Sandbox::new(HEDDLE);
    let lines: Vec<String> =
        (0..300).map(|line| made_up_text(line, 4000).replace('\n', " ") + "\n").collect();
    sandbox.write("core-site.xml", "<configuration/>");
    sandbox.write("words", lines.concat());
    (sandbox, lines.concat())
}

#[test]
fn we_read_what_others_wrote() {
    let (sandbox, words) = sandbox_with_words();
    let writer = repository().join("tests/peers/Formats.java");
    let classes = AIRLIFT_CODECS.map(|(_, class)| class);
    stock(&sandbox, writer.to_str().unwrap()).args(stock_classes()).args(classes).stdout_bytes();
    let commands =
        "zstd -q words -o text/command.zst; lzop words -o text/command.lzo; heddle run lzoindex text";
    sandbox.shell(commands).stdout_bytes();

    for (dir, format, files) in [("text", "TextInputFormat", 10), ("pairs", "SequenceFileInputFormat", 15)] {
        let options = format!("-Dmapreduce.job.inputformat.class={format} -Dmapred.max.split.size=150k");
        let line = format!("heddle run sort {options} {dir} {dir}.out; cat {dir}.out/part-*");
        let output = sandbox.shell(&line).stdout_text();
        assert!(output.lines().eq(sorted_lines(&words.repeat(files))), "{dir}");
    }
}

#[test]
fn others_read_what_we_wrote() {
    let (sandbox, words) = sandbox_with_words();
    let sorted = sorted_lines(&words);
    let write = |name: &str, options: &str| {
        sandbox.shell(&format!("heddle run sort {COMPRESS}=true {options} words {name}")).stdout_bytes();
    };
    for codec in stock_classes().iter().map(String::as_str).chain(AIRLIFT_CODECS.map(|(name, _)| name)) {
        write(&format!("text/{codec}"), &format!("{COMPRESS}.codec={codec}"));
    }
    for (codec, grouping) in
        stock_classes().iter().flat_map(|codec| ["NONE", "RECORD", "BLOCK"].map(|by| (codec, by)))
    {
        let format = "-Dmapreduce.job.outputformat.class=SequenceFileOutputFormat";
        write(
            &format!("pairs/{codec}{grouping}"),
            &format!("{format} {COMPRESS}.codec={codec} {COMPRESS}.type={grouping}"),
        );
    }

    let more_codecs = format!("-Dio.compression.codecs={}", AIRLIFT_CODECS.map(|(_, class)| class).join(","));
    let text = stock(&sandbox, SHELL).args([&more_codecs, "-text", "text/*/part-*"]).stdout_text();
    assert!(text.lines().eq(sorted.repeat(8)));
    let pairs = stock(&sandbox, SHELL).args(["-text", "pairs/*/part-*"]).stdout_text();
    assert!(pairs.split_terminator("\t\n").eq(sorted.repeat(15)));
    let by_commands = sandbox.shell("zstd -dc text/zstd/part-*; lzop -dc text/lzop/part-*").stdout_text();
    assert!(by_commands.lines().eq(sorted.repeat(2)));
}
