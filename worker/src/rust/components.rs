//! The code of a program's components, by id.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::bolt::Bolt;
use super::bolt_runner::BoltRunner;
use super::context::TopologyContext;
use super::driver::Runner;
use super::progress::Progress;
use super::sender::Sender;
use super::spout::Spout;
use super::spout_runner::SpoutRunner;
use crate::tuple::CustomGroupings;

/// The components that this program can run.
#[derive(Clone, Default)]
pub struct Components {
    pub factories: BTreeMap<String, Factory>,
    pub groupings: CustomGroupings,
    /// Set when every task runs in this process.
    pub progress: Option<Arc<Progress>>,
}

/// Makes the runner of a task. Past this point the component's type is known only to that runner,
/// whose loops inline its code.
#[derive(Clone)]
pub struct Factory(pub(super) Arc<MakeRunner>);

type MakeRunner = dyn Fn(&TopologyContext, Sender) -> Result<Box<dyn Runner>> + Send + Sync;
pub(super) type Make<T> = Arc<dyn Fn(&TopologyContext) -> Result<T> + Send + Sync>;

impl Factory {
    pub fn of_spout<S: Spout + 'static>(
        make: impl Fn(&TopologyContext) -> Result<S> + Send + Sync + 'static,
    ) -> Self {
        let make: Make<S> = Arc::new(make);
        Self(Arc::new(move |context, sender| {
            Ok(Box::new(SpoutRunner::new(make.clone(), context, sender)?))
        }))
    }

    pub fn of_bolt<B: Bolt + 'static>(
        make: impl Fn(&TopologyContext) -> Result<B> + Send + Sync + 'static,
    ) -> Self {
        let make: Make<B> = Arc::new(make);
        Self(Arc::new(move |context, sender| {
            Ok(Box::new(BoltRunner::new(make.clone(), context, sender)))
        }))
    }
}
