//! The functions that the whole process knows by name.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};

use crate::fork::lock;
use crate::{Error, Function};

static BUILTINS: LazyLock<BTreeMap<String, Function>> = LazyLock::new(builtins);
static FUNCTIONS: LazyLock<Mutex<BTreeMap<String, Function>>> =
    LazyLock::new(|| Mutex::new(BUILTINS.clone()));

/// RPC's clients may call these, so none may do more than compute on its arguments.
fn builtins() -> BTreeMap<String, Function> {
    crate::onnx_ops::functions()
        .chain(crate::builtins::functions())
        .chain(crate::sampling::builtins())
        .collect()
}

/// Builds the tables of functions and operators, or waits for the thread that is doing so.
pub(crate) fn set_up() {
    LazyLock::force(&FUNCTIONS);
}

/// Gives `function` a name. One that is taken is an error, unless `replace` is set.
pub fn register(name: &str, function: Function, replace: bool) -> Result<(), Error> {
    let mut functions = lock(&FUNCTIONS);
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
    lock(&FUNCTIONS).get(name).cloned()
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
    BUILTINS.get(name).cloned().ok_or_else(missing)
}

/// Forgets a name, and returns the function that had it.
pub fn remove(name: &str) -> Option<Function> {
    lock(&FUNCTIONS).remove(name)
}

/// All the names, in order.
pub fn names() -> Vec<String> {
    lock(&FUNCTIONS).keys().cloned().collect()
}
