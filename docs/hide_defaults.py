"""A Griffe extension that hides the defaults of dataclass fields, and shows `__new__`."""

from griffe import Attribute, Class, Extension


class HideDefaults(Extension):
    def on_attribute_instance(self, *, attr: Attribute, **_: object) -> None:
        """An inspected value borrows its type's docstring. Without one, it is not listed."""
        if "property" not in attr.labels:
            attr.docstring = None

    def on_class_members(self, *, cls: Class, **_: object) -> None:
        """The reference takes a class's signature from `__init__` alone."""
        if "__new__" in cls.members:
            cls.members.setdefault("__init__", cls.members["__new__"])
