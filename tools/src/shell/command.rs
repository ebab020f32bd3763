use super::{Result, Shell};

pub struct Command {
    /// Without the dash. The first is the usual one.
    pub names: &'static [&'static str],
    pub usage: &'static str,
    pub help: &'static str,
    pub flags: &'static [&'static str],
    pub min_operands: usize,
    pub run: fn(&mut Shell<'_, '_>, &Arguments<'_>) -> Result<()>,
}

pub struct Arguments<'a> {
    flags: Vec<&'a str>,
    pub operands: Vec<&'a str>,
}

impl Arguments<'_> {
    pub fn has(&self, flag: &str) -> bool {
        self.flags.contains(&flag)
    }
}

impl Command {
    /// As in Hadoop, flags come first, each on its own, and `--` ends them.
    pub fn parse<'a>(&self, args: &'a [String]) -> std::result::Result<Arguments<'a>, String> {
        let (mut args, mut flags) = (args.iter().map(String::as_str).peekable(), Vec::new());
        while let Some(flag) = args.next_if(|arg| arg.starts_with('-') && *arg != "-") {
            match flag {
                "--" => break,
                _ if self.flags.contains(&flag) => flags.push(flag),
                _ => return Err(format!("Illegal option {flag}")),
            }
        }
        let operands: Vec<&str> = args.collect();
        if operands.len() < self.min_operands {
            return Err(format!(
                "Not enough arguments: expected {} but got {}",
                self.min_operands,
                operands.len()
            ));
        }
        Ok(Arguments { flags, operands })
    }
}
