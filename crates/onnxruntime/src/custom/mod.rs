//! The operators of `docs/operators.md`, as custom operators of the CPU provider.

mod op;
mod shapes;
mod thin_product;

use std::ffi::{CStr, CString};
use std::sync::{Mutex, PoisonError};

use dftops_core::DType;
use dftops_core::operator::{CONTRIB_DOMAIN, DOMAIN, Operator};
use ort_sys::{OrtApiBase, OrtCustomOpDomain, OrtSessionOptions, OrtStatusPtr};

use crate::host::{Api, Result, ask, call};
use op::CustomOp;

/// Release 1.17 brought shape inference and parallel loops to custom operators.
const API_VERSION: u32 = 17;
const DTYPES: [DType; 4] = [DType::F16, DType::BF16, DType::F32, DType::F64];
/// Marks options that have the operators: a session cannot be made with a domain that is there twice.
/// Their address follows, since the copy from `get_session_options` has their entries but no domains.
const REGISTERED: &str = "dftops.registered";
/// Set to anything, it leaves `com.microsoft` out. With that domain, the host gives a model that does
/// not import it version 1000, at which it cannot find the operators that its own optimiser writes.
const OWN_DOMAIN_ONLY: &CStr = c"dftops.own_domain_only";

/// `RegisterCustomOps`
///
/// # Safety
/// Both pointers are ONNX Runtime's.
pub unsafe fn register_custom_ops(
    options: *mut OrtSessionOptions,
    base: *const OrtApiBase,
) -> OrtStatusPtr {
    // SAFETY: the caller's word. The domains are never released.
    unsafe {
        Api::enter(base, API_VERSION, |api| {
            let has = |key: &CStr| ask!(api, HasSessionConfigEntry(options, key.as_ptr()));
            let mark = c_name(&format!("{REGISTERED}.{options:p}"));
            if has(&mark)? != 0 {
                return Ok(());
            }
            let Domains { own, contrib } = Domains::of(api)?;
            call!(api, AddCustomOpDomain(options, own))?;
            if has(OWN_DOMAIN_ONLY)? == 0 {
                call!(api, AddCustomOpDomain(options, contrib))?;
            }
            call!(api, AddSessionConfigEntry(options, mark.as_ptr(), c"1".as_ptr()))
        })
    }
}

/// Sessions point into these and do not say when they end, so each host's are made once, and stay.
#[derive(Clone, Copy)]
struct Domains {
    /// It has all the operators, so that a model can do without the other.
    own: *mut OrtCustomOpDomain,
    contrib: *mut OrtCustomOpDomain,
}

// SAFETY: a finished domain is only read.
unsafe impl Send for Domains {}

impl Domains {
    fn of(api: Api) -> Result<Self> {
        static MADE: Mutex<Vec<(Api, Domains)>> = Mutex::new(Vec::new());

        let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(_, domains)) = made.iter().find(|&&(host, _)| host == api) {
            return Ok(domains);
        }
        let domains = Self { own: domain(api, DOMAIN)?, contrib: domain(api, CONTRIB_DOMAIN)? };
        made.push((api, domains));
        Ok(domains)
    }
}

fn domain(api: Api, name: &str) -> Result<*mut OrtCustomOpDomain> {
    // SAFETY: the name is copied.
    let domain = unsafe { ask!(api, CreateCustomOpDomain(c_name(name).as_ptr()))? };
    let operators =
        Operator::ALL.into_iter().filter(|operator| [DOMAIN, operator.domain()].contains(&name));
    let typed =
        operators.flat_map(|operator| DTYPES.map(|dtype| CustomOp::new(api, operator, dtype)));
    for op in typed.chain((name == DOMAIN).then(|| CustomOp::thin_product(api))) {
        let op: *const CustomOp = Box::leak(op.into());
        // SAFETY: the operator is never freed, and starts with the host's struct.
        unsafe { call!(api, CustomOpDomain_Add(domain, op.cast()))? };
    }
    Ok(domain)
}

fn c_name(name: &str) -> CString {
    CString::new(name).expect("our names hold no NUL")
}
