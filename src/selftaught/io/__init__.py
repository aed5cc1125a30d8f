"""Reading and writing users' files: images, tables, and other tools' labels."""
