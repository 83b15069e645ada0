//! Runs a [`plan::Chain`].

use super::{Executable, Places, Prefetch, build};
use crate::Error;
use crate::plan::{self, Buffer, Loop};
use crate::prefetch::Pace;
use crate::scratch::Scratch;
use crate::simd::Vector;
use crate::threads::Context;

pub struct Chain {
    blocks: Vec<Loop>,
    links: Vec<(Box<dyn Executable>, Buffer)>,
    temp_bytes: [usize; 2],
    pace: Option<Pace>,
    block_cycles: f64,
}

impl Chain {
    pub fn new<V: Vector>(plan: &plan::Chain, prefetch: Prefetch) -> Result<Self, Error> {
        let turns = Loop::turns(&plan.blocks);
        let prefetches = prefetch == Prefetch::On && Pace::pays(plan.stretch_bytes, turns);
        let inner = if prefetches { Prefetch::Off } else { prefetch };
        let links = plan.links.iter().map(|(link, buffer)| Ok((build::<V>(link, inner)?, *buffer)));
        let links: Vec<_> = links.collect::<Result<_, Error>>()?;
        let visits = links.iter().map(|(link, _)| link.visits()).sum();
        Ok(Self {
            blocks: plan.blocks.clone(),
            links,
            temp_bytes: plan.temp_bytes,
            pace: prefetches.then(|| Pace::new(plan.stretch_bytes, visits)),
            block_cycles: plan.cycles / turns as f64,
        })
    }
}

impl Executable for Chain {
    unsafe fn run(&self, places: Places, context: &mut Context) -> Result<(), Error> {
        let (count, places) = (Loop::turns(&self.blocks), &places);
        let block_at = |turn| places.offset(Loop::offsets(&self.blocks, turn));
        context.share_or_delegate(count, self.block_cycles, &|turns, context| {
            let temps = [Scratch::take(self.temp_bytes[0])?, Scratch::take(self.temp_bytes[1])?];
            for turn in turns.clone() {
                let block = block_at(turn);
                if let Some(pace) = &self.pace {
                    let next = (turn + 1 < turns.end).then(|| block_at(turn + 1));
                    let starts =
                        next.map(|next| [next.source, next.target.cast_const(), next.weights]);
                    context
                        .prefetcher
                        .aim(pace, starts.map_or([None; 3], |starts| starts.map(Some)));
                }
                let mut source = block.source;
                for (link, buffer) in &self.links {
                    let target = match *buffer {
                        Buffer::Temp(number) => temps[number].as_ptr(),
                        Buffer::Target => block.target,
                    };
                    // SAFETY: the link was planned between these buffers, at these sizes.
                    unsafe { link.run(Places { source, target, ..block }, context)? };
                    source = target;
                }
            }
            Ok(())
        })
    }

    fn visits(&self) -> usize {
        Loop::turns(&self.blocks) * self.links.iter().map(|(link, _)| link.visits()).sum::<usize>()
    }
}
