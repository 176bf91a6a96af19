"""The labelled objects that users hold. They pass plain records to the parts below."""
