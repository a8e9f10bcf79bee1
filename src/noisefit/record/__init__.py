"""The public record of a release, and its file format."""
