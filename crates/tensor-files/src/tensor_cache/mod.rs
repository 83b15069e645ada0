//! Tensors kept by name, and TVM's files of them: `tensor-cache.json` and its shards.

mod folder;
mod manifest;

pub use self::folder::{Progress, SaveOptions};
pub use self::manifest::{Encoding, Manifest, Shard};
use dftops_runtime::{Error, Named, Tensor};

/// A model's weights, or any tensors, by name.
#[derive(Clone, Debug, Default)]
pub struct TensorCache {
    tensors: Named,
}

impl TensorCache {
    /// An empty one.
    pub fn new() -> Self {
        Self::default()
    }

    /// The tensor of this name.
    pub fn get(&self, name: &str) -> Option<&Tensor> {
        self.tensors.get(name)
    }

    /// Keeps `tensor`, and returns the one that had its name.
    pub fn update(&mut self, name: &str, tensor: Tensor) -> Option<Tensor> {
        self.tensors.insert(name.into(), tensor)
    }

    /// Forgets a name, and returns the tensor that had it.
    pub fn remove(&mut self, name: &str) -> Option<Tensor> {
        self.tensors.remove(name)
    }

    /// Forgets all.
    pub fn clear(&mut self) {
        self.tensors.clear();
    }

    /// All the tensors, in the order of their names.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Tensor)> {
        self.tensors.iter().map(|(name, tensor)| (name.as_str(), tensor))
    }

    /// The tensors `{prefix}_0`, `{prefix}_1` and so on: `count` of them, or else as many as there are.
    pub fn parameters(&self, prefix: &str, count: Option<usize>) -> Result<Vec<Tensor>, Error> {
        let names = (0..).map(|number: usize| format!("{prefix}_{number}"));
        match count {
            Some(count) => self.parameters_by_name(names.take(count)),
            None => Ok(names.map_while(|name| self.get(&name).cloned()).collect()),
        }
    }

    /// The tensors of these names, which must all be there.
    pub fn parameters_by_name(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<Tensor>, Error> {
        let find = |name: &str| {
            self.get(name)
                .cloned()
                .ok_or_else(|| Error::NotFound { noun: "tensor", name: name.into() })
        };
        names.into_iter().map(|name| find(name.as_ref())).collect()
    }
}
