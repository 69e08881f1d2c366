//! The paths that rules match, such as `spec.containers[].ports` or `**.env`.

use std::sync::Arc;

use arcstr::ArcStr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Segment {
    Key(ArcStr),
    /// `*`
    AnyKey,
    /// `[]`
    Element,
    /// `**`
    AnySteps,
    /// A rule's `apiVersion` and `kind`. It takes no step, and matches if such an object lies here.
    Object(Arc<ObjectKinds>),
}

/// An empty list, or `*` in one, accepts anything.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct ObjectKinds {
    pub api_versions: Vec<ArcStr>,
    pub kinds: Vec<ArcStr>,
}

impl ObjectKinds {
    pub fn accepts(&self, api_version: &str, kind: &str) -> bool {
        let accepts = |names: &[ArcStr], found: &str| {
            names.is_empty() || names.iter().any(|name| name == found || name == "*")
        };
        accepts(&self.api_versions, api_version) && accepts(&self.kinds, kind)
    }
}

/// The segments of `text`, if it is a path. `.` is the whole document.
pub(super) fn parse(text: &str) -> Option<Vec<Segment>> {
    if text == "." {
        return Some(Vec::new());
    }
    let (first, mut rest) = next_segment(text)?;
    let mut segments = vec![first];
    while !rest.is_empty() {
        let next = if rest.starts_with('[') { rest } else { rest.strip_prefix('.')? };
        let (segment, after) = next_segment(next)?;
        segments.push(segment);
        rest = after;
    }
    Some(segments)
}

fn next_segment(text: &str) -> Option<(Segment, &str)> {
    if let Some(rest) = text.strip_prefix("[]") {
        return Some((Segment::Element, rest));
    }
    for (opening, closing) in [("[\"", "\"]"), ("['", "']")] {
        if let Some(inside) = text.strip_prefix(opening) {
            let (key, rest) = inside.split_once(closing)?;
            return Some((Segment::Key(key.into()), rest));
        }
    }
    let (word, rest) = text.split_at(text.find(['.', '[', ']']).unwrap_or(text.len()));
    let segment = match word {
        "*" => Segment::AnyKey,
        "**" => Segment::AnySteps,
        _ if word.is_empty() || word.contains('*') || word.trim() != word => return None,
        _ => Segment::Key(word.into()),
    };
    Some((segment, rest))
}

#[cfg(test)]
mod tests {
    use super::Segment::*;
    use super::*;

    #[test]
    fn each_kind_of_segment_parses() {
        let expected = [AnySteps, Key("a".into()), Element, AnyKey, Key("b.*".into())];
        assert_eq!(parse("**.a[].*[\"b.*\"]").unwrap(), expected);
    }

    #[test]
    fn what_could_never_match_is_refused() {
        for text in ["", "a.", "a..b", "a[0]", "a[*]", "a*", "***", "a[", "a]", "a[]b", "a. b"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
