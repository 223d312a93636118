//! Where paths through the code part and meet.

use std::mem::take;

use super::{Builder, Step, Stop};
use crate::graph::{BlockId, End, Form, NodeId, Operand, Ty};
use crate::value::{Kind, NIL, Value};

/// A variable that grows beyond this in a loop, as `list = [list]` does, has no type.
const HEAVIEST_VALUE: usize = 400;

/// A block that is still open, and what each frame holds there: its locals, and then its stack.
#[derive(Clone, Default)]
pub struct Path {
    pub block: BlockId,
    pub frames: Vec<Vec<Value>>,
}

/// The code and the place of each frame, which tell one inlined copy of a loop from another.
pub type LoopKey = Vec<(Vec<i64>, Option<usize>)>;

/// A frame, and a place in it.
pub type Slot = (usize, usize);

pub struct LoopHead {
    key: LoopKey,
    /// At the start of each round.
    start: Path,
}

impl Builder<'_, '_> {
    /// Splits the path, and gives the one for true and the one for false.
    pub(super) fn branch(&mut self, condition: Operand) -> [Option<Path>; 2] {
        if let Operand::Boolean(holds) = condition {
            let path = Some(take(&mut self.path));
            return if holds { [path, None] } else { [None, path] };
        }
        let targets = [self.graph.add_block(), self.graph.add_block()];
        self.end(End::Branch(condition, targets));
        targets.map(|block| Some(Path { block, frames: self.path.frames.clone() }))
    }

    /// `&&` and `||` leave the tested value on the stack, where its truth is now known. So `a > 0 && b || c` is no boolean.
    pub(super) fn narrow(&mut self, path: &mut Path, tested: &Value, is_true: bool) {
        let Some(top) = path.frames.last_mut().and_then(|frame| frame.last_mut()).filter(|top| *top == tested) else {
            return;
        };
        let is_possible = |case: &&Value| match case.operand() {
            Some(Operand::Boolean(known)) => known == is_true,
            Some(operand) if operand.ty() == Ty::Boolean => true,
            _ => (**case != NIL) == is_true,
        };
        let cases = tested.alternatives().map_or(std::slice::from_ref(tested), |(_, cases)| cases);
        *top = match cases.iter().filter(is_possible).collect::<Vec<_>>()[..] {
            [] => return,
            [only] if only.ty() == Some(Ty::Boolean) => Value::boolean(is_true),
            [only] => only.clone(),
            [first, ref others @ ..] => {
                let ty = others.iter().fold(first.blank(), |ty, case| ty.widened(&case.blank()));
                self.converted(path.block, tested, &ty)
            }
        };
    }

    /// Runs `arm` for each alternative of a union, on a path of its own.
    pub(super) fn for_each_alternative(
        &mut self,
        (tag, alternatives): (Operand, &[Value]),
        mut arm: impl FnMut(&mut Self, &Value) -> Step<Value>,
    ) -> Step<Value> {
        let (mut results, depth) = (Vec::new(), self.frames.len());
        for (index, alternative) in alternatives.iter().enumerate() {
            let is_last = index + 1 == alternatives.len();
            let is_it = if is_last { Operand::Boolean(true) } else { self.has_tag(tag, index) };
            let [this, others] = self.branch(is_it);
            if let Some(path) = this {
                self.path = path;
                let outcome = arm(self, alternative);
                self.arrive(outcome, depth, &mut results)?;
            }
            let Some(others) = others else { break };
            self.path = others;
        }
        self.gather(results)
    }

    /// Sets the path aside for `gather`, with its first `depth` frames, unless it has ended.
    pub(super) fn arrive(&mut self, outcome: Step<Value>, depth: usize, results: &mut Vec<Path>) -> Step<()> {
        match outcome {
            Ok(value) => results.push(self.leaving(depth, value)),
            Err(Stop::Ended) => {}
            Err(stop) => return Err(stop),
        }
        Ok(())
    }

    /// The value travels in a frame of its own, so that it is merged as a variable is.
    pub(super) fn leaving(&mut self, depth: usize, value: Value) -> Path {
        let mut path = take(&mut self.path);
        path.frames.truncate(depth);
        path.frames.push(vec![value]);
        path
    }

    pub(super) fn gather(&mut self, results: Vec<Path>) -> Step<Value> {
        self.merge(results)?;
        self.path.frames.pop().and_then(|mut frame| frame.pop()).ok_or(Stop::Ended)
    }

    /// Makes one path of several.
    pub(super) fn merge(&mut self, mut paths: Vec<Path>) -> Step<()> {
        if paths.len() < 2 {
            self.path = paths.pop().ok_or(Stop::Ended)?;
            return Ok(());
        }
        let mut merged = Path { block: self.graph.add_block(), frames: paths[0].frames.clone() };
        let mut moves = vec![Vec::new(); paths.len()];
        for (frame, place) in places(&merged) {
            let values: Vec<_> = paths.iter().map(|path| &path.frames[frame][place]).collect();
            if values.iter().all(|value| *value == values[0]) {
                continue;
            }
            let ty = values.iter().fold(values[0].blank(), |ty, value| ty.widened(&value.blank()));
            let columns: Vec<_> = paths
                .iter()
                .zip(values)
                .map(|(path, value)| self.converted(path.block, value, &ty).operands())
                .collect();
            let mut rows = (0..).map(|row| columns.iter().map(|column| column[row]).collect::<Vec<_>>());
            merged.frames[frame][place] = ty.map(&mut |blank| {
                let row = rows.next().unwrap_or_default();
                if row.iter().all(|operand| *operand == row[0]) {
                    return row[0];
                }
                let merge = self.add_merge(merged.block, blank.ty(), (frame, place));
                moves.iter_mut().zip(row).for_each(|(moves, operand)| moves.push((merge, operand)));
                Operand::Node(merge, blank.ty())
            });
        }
        paths.iter().zip(moves).for_each(|(path, moves)| self.jump(path.block, merged.block, moves));
        self.path = merged;
        Ok(())
    }

    /// Takes the loop to change only what earlier attempts saw it change.
    pub(super) fn open_loop(&mut self) -> LoopHead {
        let key: LoopKey = self.frames.iter().map(|frame| (frame.routine.code.identity.clone(), frame.place)).collect();
        let mut start = Path { block: self.graph.add_block(), frames: self.path.frames.clone() };
        for (slot @ (frame, place), ty) in self.known.loops.get(&key).cloned().unwrap_or_default() {
            let ty = ty.widened(&start.frames[frame][place].blank());
            start.frames[frame][place] =
                ty.map(&mut |blank| Operand::Node(self.add_merge(start.block, blank.ty(), slot), blank.ty()));
        }
        let head = LoopHead { key, start };
        self.enter_loop(&head);
        self.path = head.start.clone();
        head
    }

    /// Goes round again, or starts the frame again if the round changed more than was thought.
    pub(super) fn close_loop(&mut self, head: &LoopHead) -> Step<()> {
        // The next round makes frames of its own, which a Proc from this one must not take for its home.
        let depth = self.frames.len();
        self.path.frames.iter_mut().flatten().for_each(|value| value.forget_frames(depth));
        let (known, mut has_widened) = (self.known.loops.entry(head.key.clone()).or_default(), false);
        for slot @ (frame, place) in places(&head.start) {
            let (before, after) = (&head.start.frames[frame][place], &self.path.frames[frame][place]);
            if before == after {
                continue;
            }
            let ty = before.blank().widened(&after.blank());
            if ty.weight() > HEAVIEST_VALUE {
                return Err(self.refusal("an Array cannot grow in a loop on the GPU; use `thread.local(type, size)`"));
            }
            if ty != before.blank() || !known.iter().any(|entry| entry.0 == slot) {
                known.retain(|entry| entry.0 != slot);
                known.push((slot, ty));
                has_widened = true;
            }
        }
        if has_widened {
            return Err(Stop::Widened);
        }
        self.enter_loop(head);
        Ok(())
    }

    fn enter_loop(&mut self, head: &LoopHead) {
        let (path, mut moves) = (take(&mut self.path), Vec::new());
        for ((frame, place), _) in self.known.loops.get(&head.key).cloned().unwrap_or_default() {
            let variable = &head.start.frames[frame][place];
            let value = self.converted(path.block, &path.frames[frame][place], &variable.blank());
            moves.extend(variable.operands().into_iter().filter_map(Operand::node).zip(value.operands()));
        }
        self.jump(path.block, head.start.block, moves);
    }

    fn add_merge(&mut self, block: BlockId, ty: Ty, (frame, place): Slot) -> NodeId {
        self.graph.add(block, ty, Form::Merge, Vec::new());
        let id = self.graph.nodes.len() - 1;
        self.graph.nodes[id].name = self.frames.get(frame).and_then(|it| it.routine.code.locals.get(place)?.clone());
        id
    }

    fn jump(&mut self, from: BlockId, to: BlockId, moves: Vec<(NodeId, Operand)>) {
        moves.iter().for_each(|&(merge, operand)| self.graph.nodes[merge].operands.push(operand));
        self.graph.blocks[from].end = End::Jump(to, moves);
    }

    /// The value in the shape of a type that holds it, as computed at the end of `block`.
    fn converted(&mut self, block: BlockId, value: &Value, ty: &Value) -> Value {
        let Some((_, wanted)) = ty.alternatives() else {
            let (Value::Record(kind, parts), Value::Record(_, types)) = (value, ty) else { return value.clone() };
            let parts = parts.iter().zip(types).map(|(part, ty)| self.converted(block, part, ty));
            return Value::Record(*kind, parts.collect());
        };
        let (tag, cases) = value.alternatives().unwrap_or((Operand::Integer(0), std::slice::from_ref(value)));
        let (mut parts, mut new_tag) = (wanted.to_vec(), tag);
        let current = std::mem::replace(&mut self.path.block, block);
        for (index, case) in cases.iter().enumerate() {
            let Some(place) = wanted.iter().position(|it| it.is_like(case)) else { continue };
            parts[place] = self.converted(block, case, &wanted[place]);
            if place != index {
                let is_it = self.has_tag(tag, index);
                new_tag = self.select(is_it, Operand::Integer(place as i64), new_tag);
            }
        }
        self.path.block = current;
        Value::Record(Kind::Union, [vec![new_tag.into()], parts].concat())
    }
}

fn places(path: &Path) -> Vec<Slot> {
    path.frames.iter().enumerate().flat_map(|(frame, all)| (0..all.len()).map(move |place| (frame, place))).collect()
}
