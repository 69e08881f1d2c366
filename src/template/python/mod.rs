//! Python's operators, methods and formatting.
