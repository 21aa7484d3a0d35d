"""Bounds on input, each well above real use. They are listed in docs/limits.md."""

MIB = 1024 * 1024

USER_FILE_BYTES = 1 * MIB  # manifests, feedback and other files written by hand
ENTRY_BYTES = 4 * MIB  # one stored entry, head or facts document
SNAPSHOT_BYTES = 256 * MIB
PAGE_BYTES = 32 * MIB
PAGE_ENTRIES = 10_000
HTTP_SILENCE_SECONDS = 15  # to connect, or between two bytes
HTTP_ATTEMPTS = 3
HTTP_REDIRECTS = 5
SYNC_SECONDS = 300  # all requests of one visit to one feed
SYNC_BYTES = 512 * MIB
SOURCE_BYTES = 256 * MIB  # a registry's mirror of one source
USER_NESTING = 32
STORED_NESTING = 64  # leaves room to wrap any user document in an entry and a page
YAML_NODES = 50_000  # after alias expansion
INHERITANCE_DEPTH = 16
LARGEST_INTEGER = 2**53 - 1  # the largest that every JSON reader holds exactly
NAME_LENGTH = 64
LABEL_LENGTH = 200  # a project, sprint, skill or tag
TEXT_LENGTH = 10_000  # one memory, note or reason
RECALL_WORDS = 1_000  # distinct words of a task that are searched for
SEARCH_WORDS = 100  # of one search of a registry
RECALL_COUNT = 10  # memories in one recall, unless the caller says otherwise
RECALL_BUDGET = 4_000  # characters of prompt in one recall, unless the caller says otherwise
USER_KEY_LENGTH = 200  # the name of a user profile, or the key of a free-form entry
USER_SHARED_ENTRIES = 1_000  # free-form entries that commands and agents may write
FOLDER_DEPTH = 32  # of a path in a commit
FOLDER_FILES = 1_000_000  # below one folder of a commit that is read or compared at once
FOLDER_BYTES = 1024 * MIB  # likewise
HISTORY_MEMORY_BYTES = 1024 * MIB  # for git to compare commits with their parents
RECORDS_BYTES = 64 * MIB  # records to encode, DCP text to decode, or outputs to observe
RECORDS_LINES = 1_000_000  # likewise
OUTPUT_LENGTH = 1_000_000  # characters of one observed output; a longer one does not comply
