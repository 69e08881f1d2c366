//! What a value knows about itself beside its content.

bitflags::bitflags! {
    /// A `HOLDS_` flag is set on a value that is such a thing, and on every container around it.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub(super) struct Flags: u16 {
        /// A secret as a whole, a container's keys and length included.
        const SECRET = 1;
        /// Straight out of an inline vault envelope.
        const DECRYPTED = 1 << 1;
        /// A list that templates see as a Python tuple.
        const TUPLE = 1 << 2;
        /// Jinja's `Markup` text, or a group of `groupby`.
        const SUBCLASS = 1 << 3;
        /// A null that was written as nothing at all.
        const BLANK = 1 << 4;

        /// Text that Ansible before 2.19 never reads as a list or a map, such as `to_json` gives.
        const VERBATIM = 1 << 15;
        /// Text that a trusted YAML file spells out, which has a type of its own before 2.19.
        const FROM_YAML = 1 << 14;
        /// [Unsafe](Self::HOLDS_UNSAFE) with all that is in it, though its items aren't marked.
        const WHOLLY_UNSAFE = 1 << 13;

        const HOLDS_SECRET = 1 << 5;
        const HOLDS_TUPLE = 1 << 6;
        /// A template or a vault envelope.
        const HOLDS_PENDING = 1 << 7;
        /// Something undefined or broken.
        const HOLDS_FAILURE = 1 << 8;
        /// `omit` or an object.
        const HOLDS_INTERNAL = 1 << 9;
        /// Text as its author wrote it in a trusted file.
        const HOLDS_TRUSTED = 1 << 10;
        /// What Ansible before 2.19 calls unsafe. Only `type_debug` asks: no text is a template
        /// unless it was loaded as one.
        const HOLDS_UNSAFE = 1 << 11;

        /// What a container takes from its items, so that most walks can skip it whole.
        const INHERITED = Self::HOLDS_SECRET.bits()
            | Self::HOLDS_TUPLE.bits()
            | Self::HOLDS_PENDING.bits()
            | Self::HOLDS_FAILURE.bits()
            | Self::HOLDS_INTERNAL.bits()
            | Self::HOLDS_TRUSTED.bits()
            | Self::HOLDS_UNSAFE.bits();
    }
}
