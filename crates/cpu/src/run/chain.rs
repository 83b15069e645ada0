//! Runs a [`plan::Chain`].

use super::traffic::Pace;
use super::{Builder, Executable, Places, Traffic};
use crate::Error;
use crate::plan::{self, Buffer, Loop, Plan};
use crate::scratch::Scratch;
use crate::threads::Context;

pub struct Chain {
    blocks: Vec<Loop>,
    links: Vec<(Box<dyn Executable>, Buffer)>,
    temp_bytes: [usize; 2],
    pace: Option<Pace>,
    block_cycles: f64,
}

impl Chain {
    pub fn new(plan: &plan::Chain, traffic: Traffic, build: Builder) -> Result<Self, Error> {
        let turns = Loop::turns(&plan.blocks);
        // What waits in the target between two links should stay in the cache.
        let writers = plan.links.iter().filter(|(_, buffer)| *buffer == Buffer::Target).count();
        let traffic = Traffic { streams: traffic.streams && writers == 1, ..traffic };
        let pace = |visits| Pace::new(traffic, plan.patches, turns, visits);
        let inner = if pace(0).is_some() { Traffic::NONE } else { traffic };
        let links = plan.links.iter().map(|(link, buffer)| {
            let streams = inner.streams && *buffer == Buffer::Target;
            Ok((build(link, Traffic { streams, ..inner })?, *buffer))
        });
        let links: Vec<_> = links.collect::<Result<_, Error>>()?;
        let mut pace = pace(links.iter().map(|(link, _)| link.visits()).sum());
        if let (Some(pace), [(Plan::Fold(fold), _)]) = (&mut pace, &plan.links[..]) {
            pace.writes_early |= fold.fits_target();
        }
        Ok(Self {
            blocks: plan.blocks.clone(),
            pace,
            links,
            temp_bytes: plan.temp_bytes,

            block_cycles: plan.cycles / turns as f64,
        })
    }
}

impl Executable for Chain {
    unsafe fn run(&self, places: Places, context: &mut Context) -> Result<(), Error> {
        let (count, places) = (Loop::turns(&self.blocks), &places);
        context.share_or_delegate(count, self.block_cycles, &|turns, context| {
            let temps = [Scratch::take(self.temp_bytes[0])?, Scratch::take(self.temp_bytes[1])?];
            let block_at = |turn| places.offset(Loop::offsets(&self.blocks, turn));
            let mut next = Some(block_at(turns.start));
            for turn in turns.clone() {
                let Some(block) = next else { break };
                next = (turn + 1 < turns.end).then(|| block_at(turn + 1));
                if let Some(pace) = &self.pace {
                    pace.aim(&mut context.prefetcher, block, next);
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
