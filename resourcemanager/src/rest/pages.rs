//! Two plain pages: the cluster, and one application.

use axum::extract::{Path, State};
use axum::response::Html;
use heddle_common::http::escape_html;
use heddle_yarn::{ApplicationFilter, ApplicationReport, NodeReport};

use super::{Manager, RestError, application_id, applications};
use crate::cluster::PastAttempt;

const LISTED_APPLICATIONS: u64 = 200;

const STYLE: &str = "body{font:14px system-ui,sans-serif;margin:2em}table{border-collapse:collapse}\
    th,td{padding:.3em .8em;border-bottom:1px solid #ddd;text-align:left;white-space:pre-wrap}";

/// Markup, which can only be made from text by escaping it.
struct Cell(String);

fn text(value: impl ToString) -> Cell {
    Cell(escape_html(&value.to_string()))
}

fn link(label: impl ToString, url: &str) -> Cell {
    Cell(format!("<a href=\"{}\">{}</a>", escape_html(url), text(label).0))
}

fn table<const N: usize>(title: &str, headings: [&str; N], rows: impl Iterator<Item = [Cell; N]>) -> String {
    let row = |cells: [Cell; N]| format!("<tr><td>{}\n", cells.map(|cell| cell.0).join("<td>"));
    format!(
        "<h2>{title}</h2><table><tr><th>{}\n{}</table>",
        headings.join("<th>"),
        String::from_iter(rows.map(row))
    )
}

fn page(title: &str, tables: [String; 2]) -> Html<String> {
    let (title, tables) = (escape_html(title), tables.concat());
    Html(format!(
        "<!doctype html><meta charset=utf-8><title>{title}</title><style>{STYLE}</style><h1>{title}</h1>{tables}"
    ))
}

fn application_table(title: &str, reports: &[ApplicationReport]) -> String {
    let row = |report: &ApplicationReport| {
        [
            link(report.id, &format!("/cluster/app/{}", report.id)),
            text(&report.name),
            text(&report.user),
            text(&report.queue),
            link(report.state, &format!("/proxy/{}/", report.id)),
            text(report.final_status),
            text(format!("{:.0}%", 100.0 * report.progress)),
            text(&report.diagnostics),
        ]
    };
    let headings = ["Id", "Name", "User", "Queue", "State", "Outcome", "Progress", "Diagnostics"];
    table(title, headings, reports.iter().map(row))
}

pub async fn cluster(State(shell): Manager) -> Html<String> {
    let filter = ApplicationFilter { limit: LISTED_APPLICATIONS, ..ApplicationFilter::default() };
    let (reports, nodes) =
        shell.with(|cluster| (Vec::from_iter(cluster.list(&filter)), cluster.node_reports(&[])));
    let row = |node: NodeReport| {
        [
            text(node.id),
            text(node.rack),
            text(node.state),
            text(node.used),
            text(node.capability),
            text(node.health_report),
        ]
    };
    let nodes = table("Nodes", ["Id", "Rack", "State", "Used", "Size", "Health"], nodes.into_iter().map(row));
    page("Heddle", [application_table("Latest applications", &reports), nodes])
}

pub async fn application(State(shell): Manager, Path(id): Path<String>) -> Result<Html<String>, RestError> {
    let id = application_id(&id)?;
    let dossier = shell.with(|cluster| cluster.dossier(id))?;
    let row = |attempt: &PastAttempt| {
        let logs =
            applications::log_url(attempt, &dossier.report.user).map_or(text(""), |url| link("logs", &url));
        [text(attempt.report.id), text(attempt.report.state), logs, text(&attempt.report.diagnostics)]
    };
    let attempts =
        table("Attempts", ["Id", "State", "Master", "Diagnostics"], dossier.attempts.iter().map(row));
    Ok(page(&id.to_string(), [application_table("Application", &[dossier.report]), attempts]))
}
