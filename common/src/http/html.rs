//! Plain pages of tables.

use axum::response::Html;

const STYLE: &str = "body{font:14px system-ui,sans-serif;margin:2em}table{border-collapse:collapse}\
    th,td{padding:.3em .8em;border-bottom:1px solid #ddd;text-align:left;white-space:pre-wrap}";

/// Markup, which can only be made from text by escaping it.
pub struct Cell(String);

pub fn text(value: impl ToString) -> Cell {
    Cell(escape_html(&value.to_string()))
}

pub fn link(label: impl ToString, url: &str) -> Cell {
    Cell(format!("<a href=\"{}\">{}</a>", escape_html(url), text(label).0))
}

pub fn table<const N: usize>(
    title: &str,
    headings: [&str; N],
    rows: impl Iterator<Item = [Cell; N]>,
) -> String {
    let row = |cells: [Cell; N]| format!("<tr><td>{}\n", cells.map(|cell| cell.0).join("<td>"));
    format!(
        "<h2>{title}</h2><table><tr><th>{}\n{}</table>",
        headings.join("<th>"),
        String::from_iter(rows.map(row))
    )
}

pub fn page<const N: usize>(title: &str, tables: [String; N]) -> Html<String> {
    let (title, tables) = (escape_html(title), tables.concat());
    Html(format!(
        "<!doctype html><meta charset=utf-8><title>{title}</title><style>{STYLE}</style><h1>{title}</h1>{tables}"
    ))
}

/// Makes text safe between HTML tags and inside a quoted attribute.
pub fn escape_html(text: &str) -> String {
    quick_xml::escape::escape(text).into_owned()
}
