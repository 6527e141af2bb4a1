//! Overlapping the reading, the encoding and the writing of a build.

/// Takes each of `items` through three stages, in order, on the caller's rayon pool.
///
/// With two `buffers`, one item is encoded while the last is written and the next is read, so two outputs are held at
/// once. With one, the stages take turns. `encode` should spread its own work over the threads.
///
/// # Errors
/// The first failure. If `read` fails, all that was read before is still encoded and written.
///
/// # Panics
/// If there is no buffer.
pub fn pipeline<Item: Send, Input: Send, Output: Send, E: Send>(
    mut items: impl Iterator<Item = Item>,
    buffers: &mut [Input],
    mut read: impl FnMut(Item, &mut Input) -> Result<(), E> + Send,
    mut encode: impl FnMut(&mut Input) -> Result<Output, E> + Send,
    mut write: impl FnMut(Output) -> Result<(), E> + Send,
) -> Result<(), E> {
    let [current, next, ..] = buffers else {
        return items.try_for_each(|item| {
            read(item, &mut buffers[0])?;
            write(encode(&mut buffers[0])?)
        });
    };
    let mut unwritten = None;
    let mut was_read = items.next().map(|item| read(item, current));
    while let Some(Ok(())) = was_read {
        let item = items.next();
        let write_last = || unwritten.take().map_or(Ok(()), &mut write);
        let read_next = || item.map(|item| read(item, next));
        let (encoded, (written, has_next)) =
            rayon::join(|| encode(current), || rayon::join(write_last, read_next));
        written?;
        unwritten = Some(encoded?);
        was_read = has_next;
        std::mem::swap(current, next);
    }
    unwritten.map_or(Ok(()), write)?;
    was_read.unwrap_or(Ok(()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;

    /// What is written of the squares of 0 to 5, if the stage named fails at 3.
    fn squares(buffers: usize, failing: &'static str) -> (Vec<u32>, Result<(), &'static str>) {
        let check = |stage, is_third: bool| if stage == failing && is_third { Err(stage) } else { Ok(()) };
        let mut written = Vec::new();
        let outcome = pipeline(
            0..6,
            &mut vec![0; buffers],
            |item, buffer| check("read", item == 3).map(|()| *buffer = item),
            |buffer| check("encode", *buffer == 3).map(|()| *buffer * *buffer),
            |square| check("write", square == 9).map(|()| written.push(square)),
        );
        (written, outcome)
    }

    #[test]
    fn items_are_written_in_order_up_to_the_first_that_fails() {
        for buffers in [1, 2] {
            assert_eq!(squares(buffers, "none"), (vec![0, 1, 4, 9, 16, 25], Ok(())));
            for stage in ["read", "encode", "write"] {
                assert_eq!(squares(buffers, stage), (vec![0, 1, 4], Err(stage)));
            }
        }
    }

    #[test]
    fn all_three_stages_run_at_once() {
        // It opens only when item 0 is being written, 1 encoded and 2 read.
        let barrier = Barrier::new(3);
        let meet = |is_due: bool| {
            if is_due {
                barrier.wait();
            }
            Ok::<_, ()>(())
        };
        let mut written = Vec::new();
        let run = || {
            pipeline(
                0..3,
                &mut [0; 2],
                |item, buffer| meet(item == 2).map(|()| *buffer = item),
                |buffer| meet(*buffer == 1).map(|()| *buffer),
                |item| meet(item == 0).map(|()| written.push(item)),
            )
        };
        rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap().install(run).unwrap();
        assert_eq!(written, [0, 1, 2]);
    }
}
