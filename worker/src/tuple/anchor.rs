//! A tuple's place in its trees.

use super::record::Record;
use crate::engine::Root;

pub(super) const EDGE_BYTES: usize = 16;

/// What acking a tuple will XOR into each of its trees: its own edge and those of its children.
/// The default belongs to no tree.
#[derive(Debug, Default)]
pub struct Anchor {
    /// Nearly every tuple has at most one tree, which then costs no allocation. No root is zero.
    first: Edge,
    others: Vec<Edge>,
}

#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Edge {
    pub root: u64,
    pub xor: u64,
}

impl Edge {
    #[inline]
    pub fn from_bytes(bytes: &[u8; EDGE_BYTES]) -> Self {
        let both = u128::from_le_bytes(*bytes);
        Self { root: both as u64, xor: (both >> 64) as u64 }
    }

    #[inline]
    pub fn to_bytes(self) -> [u8; EDGE_BYTES] {
        (u128::from(self.xor) << 64 | u128::from(self.root)).to_le_bytes()
    }
}

impl Anchor {
    #[inline]
    pub(super) fn of_root(root: Root) -> Self {
        Self { first: Edge { root: root.0, xor: 0 }, others: Vec::new() }
    }

    /// Merges the edges of each tree: two equal edges in one tuple would cancel out.
    pub(super) fn of_edges(mut edges: Vec<Edge>) -> Self {
        edges.sort_unstable_by_key(|edge| edge.root);
        edges.dedup_by(|next, kept| {
            let same_tree = next.root == kept.root;
            if same_tree {
                kept.xor ^= next.xor;
            }
            same_tree
        });
        Self { first: edges.pop().unwrap_or_default(), others: edges }
    }

    /// Becomes the anchor of `record`, keeping its own allocation.
    #[inline]
    pub fn load(&mut self, record: &Record<'_>) {
        self.clear();
        if let [first, others @ ..] = record.edges {
            self.first = Edge::from_bytes(first);
            if !others.is_empty() {
                self.others.extend(others.iter().map(Edge::from_bytes));
            }
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.first.root = 0;
        self.others.clear();
    }

    #[inline]
    pub fn is_tracked(&self) -> bool {
        self.first.root != 0
    }

    #[inline]
    pub(super) fn trees(&self) -> usize {
        if self.is_tracked() { 1 + self.others.len() } else { 0 }
    }

    #[inline(always)]
    pub(super) fn for_each(&self, mut visit: impl FnMut(Edge)) {
        if self.is_tracked() {
            visit(self.first);
            self.others.iter().copied().for_each(visit);
        }
    }

    /// Adds a child by `edge`, and returns its anchor.
    pub(super) fn fork(&mut self, edge: u64) -> Self {
        let mut child = Self::default();
        self.branch(edge, |edge| {
            if child.is_tracked() { child.others.push(edge) } else { child.first = edge }
        });
        child
    }

    /// Adds a child by `edge`, and gives the child's place in each tree.
    #[inline(always)]
    pub(super) fn branch(&mut self, edge: u64, mut child: impl FnMut(Edge)) {
        let mut branch = |own: &mut Edge| {
            own.xor ^= edge;
            child(Edge { root: own.root, xor: edge });
        };
        if self.first.root != 0 {
            branch(&mut self.first);
            self.others.iter_mut().for_each(branch);
        }
    }
}
