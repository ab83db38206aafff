//! The free slots, handed out so that a topology spreads over supervisors.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use jstorm_common::cluster::WorkerSlot;

use super::Node;

/// Lowest is best: fewest workers of this topology, then emptiest, then most room. Ends in the index.
type Rank = (usize, usize, Reverse<usize>, usize);

pub struct Pool {
    nodes: Vec<Node>,
    index_of: HashMap<String, usize>,
    own_workers: Vec<usize>,
    /// The nodes that have a free port.
    ranking: BTreeSet<Rank>,
}

impl Pool {
    pub fn new(nodes: Vec<Node>) -> Self {
        let index_of =
            nodes.iter().enumerate().map(|(index, node)| (node.id.clone(), index)).collect();
        let mut pool =
            Self { own_workers: vec![0; nodes.len()], nodes, index_of, ranking: BTreeSet::new() };
        pool.ranking = (0..pool.nodes.len()).filter_map(|index| pool.rank(index)).collect();
        pool
    }

    pub fn nodes(&self) -> usize {
        self.nodes.len()
    }

    pub fn free(&self) -> usize {
        self.nodes.iter().map(|node| node.free_ports.len()).sum()
    }

    pub fn is_free(&self, slot: &WorkerSlot) -> bool {
        self.index_of
            .get(&slot.node_id)
            .is_some_and(|index| self.nodes[*index].free_ports.contains(&slot.port))
    }

    /// Notes a worker that the topology has on the node already.
    pub fn count(&mut self, node_id: &str) {
        if let Some(&index) = self.index_of.get(node_id) {
            self.occupy(index, None);
        }
    }

    /// The same slot again, without its tasks, if it is still free.
    pub fn retake(&mut self, slot: &WorkerSlot) -> Option<WorkerSlot> {
        self.is_free(slot).then(|| self.hand_out(self.index_of[&slot.node_id], slot.port))
    }

    /// The best slot on a node that `suits`, with this `port` if any such node has it free.
    pub fn take(&mut self, port: Option<u16>, suits: impl Fn(&str) -> bool) -> Option<WorkerSlot> {
        let mut suitable =
            self.ranking.iter().map(|rank| rank.3).filter(|index| suits(&self.nodes[*index].id));
        let with_port = port.and_then(|port| {
            Some((
                suitable.clone().find(|index| self.nodes[*index].free_ports.contains(&port))?,
                port,
            ))
        });
        let (index, port) = with_port.or_else(|| {
            suitable.find_map(|index| Some((index, *self.nodes[index].free_ports.first()?)))
        })?;
        Some(self.hand_out(index, port))
    }

    pub fn take_any(&mut self) -> WorkerSlot {
        self.take(None, |_| true).expect("the free slots were counted")
    }

    fn hand_out(&mut self, index: usize, port: u16) -> WorkerSlot {
        self.occupy(index, Some(port));
        let node = &self.nodes[index];
        WorkerSlot {
            node_id: node.id.clone(),
            hostname: node.host.clone(),
            port,
            ..WorkerSlot::default()
        }
    }

    fn occupy(&mut self, index: usize, port: Option<u16>) {
        if let Some(rank) = self.rank(index) {
            self.ranking.remove(&rank);
        }
        self.own_workers[index] += 1;
        if let Some(port) = port {
            self.nodes[index].free_ports.remove(&port);
        }
        self.ranking.extend(self.rank(index));
    }

    fn rank(&self, index: usize) -> Option<Rank> {
        let (own, node) = (self.own_workers[index], &self.nodes[index]);
        let (used, free) = (node.used + own, node.free_ports.len());
        (free > 0).then(|| (own, used * 1000 / (used + free), Reverse(free), index))
    }
}
