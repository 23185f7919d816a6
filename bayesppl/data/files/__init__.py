"""Users' files, read and written in bounded memory."""
