//! Works out, once for each kernel, what each parameter takes and where its bytes go.

use sgc_element::Scalar;
use sgc_image::{Pointee, PtxClass, PtxParameter, SourceParameter, SourceType};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Takes {
    Scalar(Scalar),
    Pointer(Option<Scalar>),
    Vector(Scalar, usize),
    /// A struct by value.
    Bytes,
    /// An enum: an integer of either sign.
    Enum,
    /// A struct or an enum; a name alone does not tell.
    BytesOrEnum,
    /// An integer of either sign, a pointer or a boolean: PTX declares them alike.
    Word,
    /// Anything of the right size.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Parameter {
    pub takes: Takes,
    pub offset: usize,
    pub size: usize,
    pub pointee: Pointee,
    pub spelling: String,
}

impl Parameter {
    pub fn takes_memory(&self) -> bool {
        matches!(self.takes, Takes::Pointer(_) | Takes::Word | Takes::Unknown) && self.size == 8
    }
}

/// The least signed and the greatest unsigned integer of this size.
pub(super) fn either_sign(size: usize) -> Option<(i128, i128)> {
    matches!(size, 1 | 2 | 4 | 8).then(|| (-1 << (size * 8 - 1), (1 << (size * 8)) - 1))
}

/// Merges what the source and the PTX tell with the offsets and sizes from the driver or the image. `None` if no layout is known.
pub(super) fn plan(
    source: Option<Vec<SourceParameter>>,
    ptx: Option<&[PtxParameter]>,
    layout: Option<Vec<(usize, usize)>>,
) -> Option<Vec<Parameter>> {
    let layout = layout
        .or_else(|| Some(ptx?.iter().map(|it| (it.offset, it.size)).collect()))
        .or_else(|| natural_layout(source.as_deref()?))?;
    let ptx = ptx.filter(|ptx| ptx.len() == layout.len());
    let source = source.filter(|source| source.len() == layout.len());
    let parameter = |(index, (offset, size)): (usize, (usize, usize))| {
        let class = ptx.map(|ptx| ptx[index].class);
        let declared = source.as_ref().map(|source| &source[index]);
        // A program's own type may have a built-in one's name. The size gives it away.
        let declared = declared.filter(|it| size_of_type(it.kind).is_none_or(|known| known == size));
        let (takes, spelling) = match declared {
            Some(declared) => (from_source(declared.kind, class), declared.spelling.clone()),
            None => from_ptx(class, size),
        };
        Parameter { takes, offset, size, spelling, pointee: declared.map(|it| it.pointee).unwrap_or_default() }
    };
    Some(layout.into_iter().enumerate().map(parameter).collect())
}

fn size_of_type(kind: SourceType) -> Option<usize> {
    match kind {
        SourceType::Scalar(scalar) => Some(scalar.size()),
        SourceType::Vector { base, lanes } => Some(base.size() * lanes),
        SourceType::Pointer(_) => Some(8),
        SourceType::Other => None,
    }
}

fn natural_layout(source: &[SourceParameter]) -> Option<Vec<(usize, usize)>> {
    let mut end = 0usize;
    let place = |parameter: &SourceParameter| {
        let size = size_of_type(parameter.kind).filter(|_| !matches!(parameter.kind, SourceType::Vector { .. }))?;
        end = end.next_multiple_of(size) + size;
        Some((end - size, size))
    };
    source.iter().map(place).collect()
}

fn from_source(kind: SourceType, class: Option<PtxClass>) -> Takes {
    match (kind, class) {
        (SourceType::Scalar(scalar), _) => Takes::Scalar(scalar),
        (SourceType::Vector { base, lanes }, _) => Takes::Vector(base, lanes),
        (SourceType::Pointer(element), _) => Takes::Pointer(element),
        (SourceType::Other, Some(PtxClass::Bytes)) => Takes::Bytes,
        (SourceType::Other, Some(PtxClass::Integer | PtxClass::Bits)) => Takes::Enum,
        (SourceType::Other, Some(PtxClass::Float)) => Takes::Unknown,
        (SourceType::Other, None) => Takes::BytesOrEnum,
    }
}

fn from_ptx(class: Option<PtxClass>, size: usize) -> (Takes, String) {
    let bits = size * 8;
    match (class, size) {
        (Some(PtxClass::Float), 2) => (Takes::Scalar(Scalar::Half), "__half".into()),
        (Some(PtxClass::Float), 4) => (Takes::Scalar(Scalar::Float), "float".into()),
        (Some(PtxClass::Float), 8) => (Takes::Scalar(Scalar::Double), "double".into()),
        (Some(PtxClass::Integer), 8) => (Takes::Word, "int64 or pointer".into()),
        (Some(PtxClass::Integer), 1 | 2 | 4) => (Takes::Word, format!("int{bits}")),
        (None | Some(PtxClass::Bits), 1 | 2 | 4 | 8) => (Takes::Unknown, format!("{bits} bits")),
        _ => (Takes::Bytes, format!("{size} bytes")),
    }
}

pub(super) fn signature(name: &str, parameters: Option<&[Parameter]>) -> String {
    let spellings = parameters.map(|all| all.iter().map(|it| it.spelling.as_str()).collect::<Vec<_>>().join(", "));
    format!("{name}({})", spellings.as_deref().unwrap_or("..."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn takes(parameters: Option<Vec<Parameter>>) -> Vec<(Takes, usize)> {
        parameters.unwrap().iter().map(|it| (it.takes, it.offset)).collect()
    }

    #[test]
    fn a_mangled_name_alone_gives_a_layout() {
        let source = sgc_image::demangle("_Z1kcdPKf").unwrap().parameters;
        let expected = [
            (Takes::Scalar(Scalar::Int8), 0),
            (Takes::Scalar(Scalar::Double), 8),
            (Takes::Pointer(Some(Scalar::Float)), 16),
        ];
        assert_eq!(takes(plan(source, None, None)), expected);
    }

    #[test]
    fn a_struct_in_a_name_needs_a_size_from_elsewhere() {
        let source = || sgc_image::demangle("_Z1k4Body").unwrap().parameters;
        assert_eq!(plan(source(), None, None), None);
        assert_eq!(takes(plan(source(), None, Some(vec![(0, 12)]))), [(Takes::BytesOrEnum, 0)]);
    }

    #[test]
    fn a_source_type_of_the_wrong_size_is_not_believed() {
        let source = sgc_image::demangle("_Z1k6float2").unwrap().parameters;
        assert_eq!(takes(plan(source, None, Some(vec![(0, 24)]))), [(Takes::Bytes, 0)]);
    }
}
