//! What a build may spend. A few lines can include a folder or copy a value any number of times.

use std::cell::Cell;

use super::{Limits, fault::Result, tree::Tree};
use crate::manifest::{Bounds, Problem};

/// A step is a look at one value, and takes about as long as reading this many bytes.
const BYTES_PER_STEP: u64 = 4;

pub struct Budget {
    limits: Limits,
    bytes: Cell<u64>,
    steps: Cell<u64>,
    objects: Cell<usize>,
}

impl Budget {
    pub fn new(limits: &Limits) -> Self {
        Self { limits: *limits, bytes: Cell::new(0), steps: Cell::new(0), objects: Cell::new(0) }
    }

    pub fn bounds(&self) -> Bounds {
        self.limits.bounds
    }

    pub fn bytes(&self, count: usize) -> Result {
        self.bytes.set(self.bytes.get().saturating_add(count as u64));
        if self.bytes.get() > self.limits.bytes {
            let cause = format!("the kustomizations read and copy more than {} bytes", self.limits.bytes);
            return Err(Problem::too_large(cause, "--max-unpacked-size").into());
        }
        Ok(())
    }

    pub fn steps(&self, count: usize) -> Result {
        self.steps.set(self.steps.get().saturating_add(count as u64));
        if self.steps.get() > self.limits.bytes / BYTES_PER_STEP {
            let cause = "the kustomizations apply too many changes to too many objects";
            return Err(Problem::too_large(cause, "--max-unpacked-size").into());
        }
        Ok(())
    }

    pub fn object(&self) -> Result {
        self.objects.set(self.objects.get() + 1);
        if self.objects.get() > self.limits.objects {
            let cause = format!("the kustomizations make more than {} objects", self.limits.objects);
            return Err(Problem::too_large(cause, "--max-objects").into());
        }
        Ok(())
    }

    pub fn depth(&self, depth: usize) -> Result {
        if depth > self.limits.bounds.depth { Err(self.limits.bounds.too_deep().into()) } else { Ok(()) }
    }

    /// Pays for one new value.
    pub fn value(&self, bytes: usize) -> Result {
        if bytes > self.limits.bounds.document_size {
            let cause = format!("a value grows to more than {} bytes", self.limits.bounds.document_size);
            return Err(Problem::too_large(cause, "--max-document-size").into());
        }
        self.bytes(bytes)
    }

    /// A copy that will lie inside `depth` collections.
    pub fn copy(&self, tree: &Tree, depth: usize) -> Result<Tree> {
        let size = tree.size();
        self.depth(depth + size.depth)?;
        self.value(size.bytes)?;
        Ok(tree.clone())
    }
}
