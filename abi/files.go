package abi

// The limits of the files capability. Passing one gets [TooLarge].
const (
	// MaxFiles is the most files in a ledger's directory.
	MaxFiles = 64
	// MaxFileSize is the longest file in bytes.
	MaxFileSize = 1 << 30
	// MaxFileOps is the most operations in one batch.
	MaxFileOps = 1024
	// MaxFileRead is the most bytes that the reads of one batch may ask for.
	MaxFileRead = 4 << 20
)

// Files is a batch of operations on the ledger's own directory. They run in
// order, and the first to fail ends the batch; those before it are not undone.
//
// Nothing is durable until it is synced. A power cut may keep any part of what
// was not: some pages of an append and not others, or a rename but not the
// creation before it.
//
// [Unavailable] means that the storage failed. Every batch then fails until the
// ledger is opened again. What was not synced by then may stay readable and yet
// never reach the disk, even if a later sync succeeds, so open must write it
// again. Any other error means that the operation did nothing.
type Files struct {
	Ops []FileOp `json:"ops,omitempty"`
}

// A FileAction says what a [FileOp] does.
type FileAction string

// The actions.
const (
	// FileRead returns Size bytes of Name from Offset, or fewer if the file
	// ends first. The file must exist.
	FileRead FileAction = "read"
	// FileAppend adds Data to the end of Name, which it creates if need be.
	FileAppend FileAction = "append"
	// FileTruncate cuts Name down to Size bytes. It cannot lengthen a file.
	FileTruncate FileAction = "truncate"
	// FileRename gives Name the name To, atomically replacing any such file.
	FileRename FileAction = "rename"
	// FileRemove removes Name, if it exists.
	FileRemove FileAction = "remove"
	// FileList returns every file's name and size, in order of name.
	FileList FileAction = "list"
	// FileSync makes the contents and size of Name durable, but not its name.
	FileSync FileAction = "sync"
	// FileSyncDir makes durable all creations, renames and removals so far.
	FileSyncDir FileAction = "sync_dir"
)

// A FileOp is one operation. Its Action says which other fields it uses.
type FileOp struct {
	Action FileAction `json:"action"`
	// Name is 1 to 64 of the characters a-z, 0-9, '.', '_' and '-'. It neither
	// starts nor ends with a dot, and is not a Windows device name such as "nul".
	Name string `json:"name,omitempty"`
	// To follows the same rules as Name.
	To     string `json:"to,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	Size   int64  `json:"size,omitempty"`
	Data   []byte `json:"data,omitempty"`
}

// FilesResult has one element for each operation.
type FilesResult struct {
	Results []FileResult `json:"results,omitempty"`
}

// A FileResult is empty, except for a read or a list.
type FileResult struct {
	Data  []byte     `json:"data,omitempty"`
	Files []FileInfo `json:"files,omitempty"`
}

// FileInfo describes one file.
type FileInfo struct {
	Name string `json:"name"`
	Size int64  `json:"size,omitempty"`
}
