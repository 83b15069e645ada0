//! An open device: its queue, and the way from its complaints to errors.

use std::sync::{Arc, Mutex};

use futures_channel::oneshot;

use crate::buffer::Pool;
use crate::fft::Tables;
use crate::kernel::Kernels;
use crate::{Error, Limits, lock};

/// Clones share the device.
#[derive(Clone)]
pub struct Gpu(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    name: String,
    limits: Limits,
    device: wgpu::Device,
    queue: wgpu::Queue,
    /// Held during each use of the device, so that a fault is found by the call that caused it.
    turn: Mutex<()>,
    /// The first one not yet reported. A loss stays for good.
    fault: Arc<Mutex<Option<Error>>>,
    #[cfg(target_family = "wasm")]
    scopes: Mutex<crate::scopes::Scopes>,
    pub pool: Arc<Mutex<Pool>>,
    pub kernels: Mutex<Kernels>,
    pub tables: Mutex<Tables>,
}

impl Gpu {
    /// The fastest adapter, with all of its limits.
    pub async fn open() -> Result<Self, Error> {
        if wgpu::Instance::enabled_backend_features().is_empty() {
            return Err(Error::NoDevice("this build has no back end for the platform".into()));
        }
        let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
        descriptor.flags = wgpu::InstanceFlags::empty();
        let options = wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::HighPerformance,
            ..Default::default()
        };
        let adapter = wgpu::Instance::new(descriptor.with_env()).request_adapter(&options).await;
        let adapter = adapter.map_err(|error| Error::NoDevice(error.to_string()))?;
        let descriptor = wgpu::DeviceDescriptor {
            // No shader of ours needs it, but one that replaces ours may.
            required_features: adapter.features() & wgpu::Features::SHADER_F16,
            required_limits: adapter.limits(),
            ..Default::default()
        };
        let opened = adapter.request_device(&descriptor).await;
        let (device, queue) = opened.map_err(|error| Error::NoDevice(error.to_string()))?;
        Ok(Self(Arc::new(Shared {
            name: name_of(adapter.get_info()),
            limits: Limits::of(&device),
            fault: record_faults(&device),
            #[cfg(target_family = "wasm")]
            scopes: crate::scopes::Scopes::open(&device).into(),
            device,
            queue,
            turn: Mutex::default(),
            pool: Arc::default(),
            kernels: Mutex::default(),
            tables: Mutex::default(),
        })))
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub(crate) fn limits(&self) -> Limits {
        self.0.limits
    }

    pub fn is_lost(&self) -> bool {
        matches!(*lock(&self.0.fault), Some(Error::Lost(_)))
    }

    /// Waits for all that is queued.
    pub async fn finish(&self) -> Result<(), Error> {
        let (sender, done) = oneshot::channel();
        self.checked(|_, queue| {
            queue.submit([]);
            queue.on_submitted_work_done(move || _ = sender.send(()));
        })?;
        self.wait_for(done).await
    }

    /// Every use of the device goes through here. A browser tells of faults late, so there the next
    /// call that waits reports them.
    pub(crate) fn checked<T>(
        &self,
        work: impl FnOnce(&wgpu::Device, &wgpu::Queue) -> T,
    ) -> Result<T, Error> {
        let _turn = lock(&self.0.turn);
        self.take_fault()?;
        let result = work(&self.0.device, &self.0.queue);
        self.take_fault().map(|()| result)
    }

    /// Queues the commands that `record` makes.
    pub(crate) fn submit(
        &self,
        record: impl FnOnce(&wgpu::Device, &mut wgpu::CommandEncoder),
    ) -> Result<(), Error> {
        self.checked(|device, queue| {
            let mut encoder = device.create_command_encoder(&Default::default());
            record(device, &mut encoder);
            queue.submit([encoder.finish()]);
        })
    }

    /// What a callback of queued work sends.
    pub(crate) async fn wait_for<T>(&self, answer: oneshot::Receiver<T>) -> Result<T, Error> {
        self.settle().await?;
        let answer = answer.await;
        self.checked(|_, _| answer)?.map_err(|_| Error::Lost("it dropped queued work".into()))
    }

    /// Polling runs the callbacks.
    #[cfg(not(target_family = "wasm"))]
    async fn settle(&self) -> Result<(), Error> {
        let polled = self.checked(|device, _| device.poll(wgpu::PollType::wait_indefinitely()))?;
        polled.map(drop).map_err(|error| Error::Lost(error.to_string()))
    }

    /// The event loop runs the callbacks. Faults are heard of only now.
    #[cfg(target_family = "wasm")]
    async fn settle(&self) -> Result<(), Error> {
        let answer = self.checked(|device, _| lock(&self.0.scopes).renew(device))?;
        let Some(fault) = answer.await else { return Ok(()) };
        // What failed to be made was kept as if it were sound.
        *lock(&self.0.kernels) = Kernels::default();
        self.free_idle();
        Err(fault.into())
    }

    fn take_fault(&self) -> Result<(), Error> {
        let mut fault = lock(&self.0.fault);
        let passing = fault.take_if(|fault| !matches!(fault, Error::Lost(_)));
        passing.or_else(|| fault.clone()).map_or(Ok(()), Err)
    }
}

/// A browser seldom tells the name.
fn name_of(adapter: wgpu::AdapterInfo) -> String {
    match adapter.device_type {
        _ if !adapter.name.is_empty() => adapter.name,
        wgpu::DeviceType::Cpu => "a software adapter".into(),
        _ => "the browser's adapter".into(),
    }
}

/// Without a handler, wgpu panics on a fault.
fn record_faults(device: &wgpu::Device) -> Arc<Mutex<Option<Error>>> {
    let fault = Arc::new(Mutex::new(None));
    let (on_error, on_loss) = (fault.clone(), fault.clone());
    device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
        lock(&on_error).get_or_insert(error.into());
    }));
    device.set_device_lost_callback(move |reason, message| {
        *lock(&on_loss) = Some(Error::Lost(format!("{reason:?} {message}").trim().into()));
    });
    fault
}
