"""A Griffe extension that keeps the defaults of dataclass fields out of the reference."""

from griffe import Attribute, Extension


class HideDefaults(Extension):
    def on_attribute_instance(self, *, attr: Attribute, **_: object) -> None:
        """An inspected value borrows its type's docstring. Without one, it is not listed."""
        if "property" not in attr.labels:
            attr.docstring = None
