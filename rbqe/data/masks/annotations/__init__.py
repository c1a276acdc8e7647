"""What the formats of annotation tools share: named classes, and outlines that are drawn into masks."""
