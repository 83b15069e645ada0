//! The functions that the whole process knows by name.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use crate::fork::{Guard, lock, once};
use crate::{Error, Function};

type Table = BTreeMap<String, Function>;

/// RPC's clients may call these, so none may do more than compute on its arguments.
fn builtins() -> &'static Table {
    static BUILTINS: OnceLock<Table> = OnceLock::new();
    once(&BUILTINS, || {
        crate::onnx_ops::functions()
            .chain(crate::builtins::functions())
            .chain(crate::sampling::builtins())
            .collect()
    })
}

fn functions() -> Guard<'static, Table> {
    static FUNCTIONS: OnceLock<Mutex<Table>> = OnceLock::new();
    lock(once(&FUNCTIONS, || Mutex::new(builtins().clone())))
}

/// Gives `function` a name. One that is taken is an error, unless `replace` is set.
pub fn register(name: &str, function: Function, replace: bool) -> Result<(), Error> {
    let mut functions = functions();
    if !replace && functions.contains_key(name) {
        return Err(Error::NameTaken(name.into()));
    }
    let replaced = functions.insert(name.into(), function);
    // Dropping a callback runs its owner's code, which may use the registry.
    drop(functions);
    drop(replaced);
    Ok(())
}

/// The function of this name.
pub fn get(name: &str) -> Option<Function> {
    functions().get(name).cloned()
}

/// As [`get`], with an error for a name that nothing has.
#[doc(hidden)]
pub fn require(name: &str) -> Result<Function, Error> {
    get(name).ok_or_else(|| Error::NotFound { noun: "function", name: name.into() })
}

/// The function that had this name before any was registered or removed.
#[doc(hidden)]
pub fn builtin(name: &str) -> Result<Function, Error> {
    let missing = || Error::NotFound { noun: "built-in function", name: name.into() };
    builtins().get(name).cloned().ok_or_else(missing)
}

/// Forgets a name, and returns the function that had it.
pub fn remove(name: &str) -> Option<Function> {
    functions().remove(name)
}

/// All the names, in order.
pub fn names() -> Vec<String> {
    functions().keys().cloned().collect()
}
