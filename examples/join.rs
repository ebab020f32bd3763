//! A reduce-side join of `ID,NAME` customers with `ID,ITEM` orders: `heddle run …/examples/join CUSTOMERS ORDERS OUT`.
//!
//! It shows several inputs and outputs. The key sorts a customer before their orders, so the reducer holds
//! only the name. Orders with no customer go to `orphans-r-NNNNN`.

use std::process::ExitCode;

use heddle_job::*;

/// The inputs, in the order in which the driver adds them.
const CUSTOMERS: usize = 0;

#[derive(serde::Serialize, serde::Deserialize)]
struct Join;

impl Job for Join {
    type Key<'a> = (&'a [u8], usize);
    type Value<'a> = &'a [u8];
    const GROUP_FIELDS: Option<usize> = Some(1);

    fn input(&self) -> Input {
        Input::KeyValue(b',')
    }

    fn map(&mut self, row: Record, out: &mut impl Emit<Self>) -> TaskResult {
        let id = row.key().trim_ascii();
        if !id.is_empty() {
            out.emit((id, row.input()), row.trim_ascii());
        }
        Ok(())
    }

    fn reduce(
        &mut self,
        (id, first): Self::Key<'_>,
        rows: &mut Values<Self>,
        out: &mut Output,
    ) -> TaskResult {
        let name = if first == CUSTOMERS { rows.next() } else { None };
        while let Some(item) = rows.next() {
            match (name, rows.key()) {
                (_, (_, CUSTOMERS)) => {
                    return Err(format!("customer {} is listed twice", id.escape_ascii()).into());
                }
                (Some(name), _) => out.write(id, (name, item)),
                (None, _) => out.named("orphans").write(id, item),
            }
        }
        Ok(())
    }
}

fn main() -> ExitCode {
    Program::new().job::<Join>().main(|cluster, args| {
        let [customers, orders, output] = args else { return Err(Error::usage("join CUSTOMERS ORDERS OUT")) };
        cluster.job(Join).input(customers).input(orders).output(output).run().map(drop)
    })
}
