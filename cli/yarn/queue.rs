//! `yarn queue`.

use std::io::{self, Write};

use anyhow::Result;
use heddle_common::Config;
use heddle_yarn::{QueueInfo, Resource, YarnClient};

use super::FAILURE;
use super::options::Options;
use super::output::{self, printable};

pub const USAGE: &str = "\
usage: yarn queue -status QUEUE
       yarn queue -list PARENT_QUEUE|all";

pub fn run(config: &Config, options: &Options, out: &mut dyn Write) -> Result<i32> {
    let action = options.action(&[&["status"], &["list"]])?;
    let name: String = options.one(action)?;
    let is_all = action == "list" && name.eq_ignore_ascii_case("all");
    let Some(queue) = YarnClient::new(config)?.queue(if is_all { "root" } else { &name })? else {
        match action {
            "status" => writeln!(out, "Cannot get queue from RM by queueName = {name}, please check.")?,
            _ => writeln!(out, "Cannot get any queues under {name} from RM,please check.")?,
        }
        return Ok(FAILURE);
    };
    match action {
        "status" => status(&queue, out)?,
        _ => list(&descendants(&queue), out)?,
    }
    Ok(0)
}

fn status(queue: &QueueInfo, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "Queue Information : \nScheduler Name : {}", queue.scheduler)?;
    writeln!(out, "Queue Name : {}", printable(&queue.name, &[]))?;
    if queue.scheduler == "FairScheduler" {
        let size = |size: Resource| format!("<memory : {}, vCores:{}>", size.memory_mb, size.vcores);
        let fields = [
            ("Weight", format!("{:.2}", queue.weight)),
            ("State", queue.state.to_string()),
            ("MinResource", size(queue.minimum)),
            ("MaxResource", size(queue.maximum)),
            ("ReservedResource", size(queue.reserved)),
            ("SteadyFairShare", size(queue.steady_fair_share)),
        ];
        return output::fields(fields, out);
    }
    writeln!(out, "Queue Path : {}", printable(&queue.path, &[]))?;
    let labels = [("Default Node Label expression", "<DEFAULT_PARTITION>"), ("Accessible Node Labels", "*")];
    let preemption = queue.is_preemption_disabled.into_iter().flat_map(|is_disabled| {
        [
            ("Preemption", if is_disabled { "disabled" } else { "enabled" }),
            ("Intra-queue Preemption", "disabled"),
        ]
    });
    let rest = labels.into_iter().chain(preemption).map(|(name, value)| (name, value.to_owned()));
    output::fields(FIGURES.into_iter().zip(figures(queue)).chain(rest), out)
}

const FIGURES: [&str; 6] =
    ["State", "Capacity", "Current Capacity", "Maximum Capacity", "Weight", "Maximum Parallel Apps"];

fn figures(queue: &QueueInfo) -> [String; 6] {
    // Hadoop writes no zero before the point.
    let decimal = |number: f32| format!("{number:.2}").trim_start_matches('0').to_owned();
    let [capacity, current, maximum] = [queue.capacity, queue.current_capacity, queue.maximum_capacity]
        .map(|fraction| decimal(100.0 * fraction) + "%");
    let most = queue.max_running_applications.to_string();
    [queue.state.to_string(), capacity, current, maximum, decimal(queue.weight), most]
}

fn descendants(queue: &QueueInfo) -> Vec<&QueueInfo> {
    queue.children.iter().flat_map(|child| std::iter::once(child).chain(descendants(child))).collect()
}

/// A boxed table with centred cells.
fn list(queues: &[&QueueInfo], out: &mut dyn Write) -> io::Result<()> {
    let headings = Vec::from_iter(["Queue Name", "Queue Path"].into_iter().chain(FIGURES).map(str::to_owned));
    let cells = |queue: &&QueueInfo| {
        let names = [&queue.name, &queue.path].map(|name| printable(name, &[]));
        Vec::from_iter(names.into_iter().chain(figures(queue)))
    };
    let rows = Vec::from_iter(std::iter::once(headings).chain(queues.iter().map(cells)));
    let width_of = |column: usize| 2 + rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths = Vec::from_iter((0..rows[0].len()).map(width_of));
    let rule = Vec::from_iter(widths.iter().map(|&width| "-".repeat(width))).join("+");

    let (title, width) = (format!("{} queues were found", queues.len()), rule.len());
    writeln!(out, "+{}+\n|{title:^width$}|\n+{rule}+", "-".repeat(width))?;
    for (number, row) in rows.iter().enumerate() {
        let centred = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:^width$}"));
        writeln!(out, "|{}|", Vec::from_iter(centred).join("|"))?;
        if number == 0 || number == queues.len() {
            writeln!(out, "+{rule}+")?;
        }
    }
    Ok(())
}
