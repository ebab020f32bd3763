//! Two plain pages: the cluster, and one application.

use axum::extract::{Path, State};
use axum::response::Html;
use heddle_common::http::html::{link, page, table, text};
use heddle_yarn::{ApplicationFilter, ApplicationReport, NodeReport};

use super::{Manager, RestError, application_id, applications};
use crate::cluster::PastAttempt;

const LISTED_APPLICATIONS: u64 = 200;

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
