//! The FIFO scheduler: one queue, whatever name is asked for, served in order of arrival.

use heddle_common::Config;
use heddle_yarn::Resource;

use super::{Limit, Policy, Rules, rules};
use crate::amount::Arithmetic;
use crate::engine::tree::{ROOT, Shares, Tree};
use crate::queue_spec::{QueueSpec, ROOT_PATH};
use crate::{Configuration, LoadError, Refusal, Submission, settings};

const PATH: &str = "root.default";

struct Fifo;

pub fn read(config: &Config, rules: Rules) -> Result<Configuration, LoadError> {
    let master_share = Some(rules::fraction(config, &settings::MASTER_SHARE)?);
    let queues =
        vec![QueueSpec::new(ROOT_PATH, false), QueueSpec { master_share, ..QueueSpec::new(PATH, true) }];
    Ok(Configuration { policy: Box::new(Fifo), rules, queues })
}

impl Policy for Fifo {
    fn place(&self, _: &Tree, _: &Submission) -> Result<String, Refusal> {
        Ok(PATH.to_owned())
    }

    fn find(&self, tree: &Tree, name: &str) -> Result<usize, Refusal> {
        Ok(if name == ROOT_PATH { ROOT } else { tree.nearest(PATH) })
    }

    fn make_queue(&self, _: &Tree, _: usize, _: &str, _: bool) -> Result<QueueSpec, String> {
        Err("the FIFO scheduler has one queue".to_owned())
    }

    fn apportion(&self, tree: &mut Tree, total: Resource) {
        for queue in tree.top_down() {
            tree[queue].shares = Shares {
                minimum: total,
                maximum: total,
                fair: total,
                steady: total,
                fraction: 1.0,
                maximum_fraction: 1.0,
                max_applications: None,
            };
        }
    }

    fn masters_limit(&self, tree: &Tree, leaf: usize, share: f64) -> Resource {
        tree[leaf].shares.maximum.times(share)
    }

    /// The masters' share is its only limit.
    fn setting(&self, _: Limit, _: &str) -> String {
        settings::MASTER_SHARE.key.to_owned()
    }
}
