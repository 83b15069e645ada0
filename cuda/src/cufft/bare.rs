//! cuFFT alone, with none of the copies that a correct result needs: the benchmark's baseline.

use super::Form;
use super::handle::Handle;
use crate::job::JobKind;
use crate::timing::{Contender, Noise};
use crate::{Buffer, Error, Job, Stream};

pub(crate) struct Bare {
    handles: Vec<Handle>,
    /// What the first transform reads, and then what each one writes.
    arrays: Vec<Noise>,
    work_area: Buffer,
}

impl Bare {
    /// `None` if every length is 1.
    pub fn new(stream: &Stream, job: &Job, copies: usize) -> Result<Option<Self>, Error> {
        let (context, form, dtype) = (stream.context(), Form::of(job), job.arithmetic());
        let handles = form.handles(context, job, job.signals())?;
        if handles.is_empty() {
            return Ok(None);
        }
        let work_area = Buffer::new(context, Handle::most_work_bytes(&handles))?;
        let (first, last) = form.ends(job);
        let middle = (job.work == JobKind::Filter).then_some(form.spectrum);
        let sides = [first].into_iter().chain(middle).chain([last]);
        let arrays = sides.map(|it| Noise::new(stream, dtype, job.signals() * it.bytes(), copies));
        let arrays = arrays.collect::<Result<_, _>>()?;
        Ok(Some(Self { handles, arrays, work_area }))
    }

    /// A complex-to-real transform may overwrite its input, which then is noise no longer.
    pub fn contender<'a>(&'a self, stream: &'a Stream) -> Contender<'a> {
        Box::new(move |copy| {
            self.handles.iter().zip(self.arrays.windows(2)).try_for_each(|(handle, ends)| {
                let (from, to) = (ends[0].at(copy), ends[1].at(copy));
                // SAFETY: the arrays have the plan's sizes. `in_turns` enters the context, and
                // waits for the stream.
                unsafe { handle.run(from, to, self.work_area.start(), stream.as_ref()) }
            })
        })
    }
}
