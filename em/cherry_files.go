package em

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ramus-phylo/ramus/internal/errtext"
	"github.com/ramus-phylo/ramus/internal/textio"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

// FamilyFiles is a database of alignments on disk, or the count files made from
// one. It is not safe for concurrent use.
type FamilyFiles struct {
	// Files are the paths to read; [seq.ListFiles] gives those of a folder.
	Files []string
	// TreeDir holds the trees. "" means the folder of each alignment. A tree
	// has the name of its family or of the alignment's file, and then .nwk,
	// .newick, .tree, .tre or .treefile, with or without .gz.
	TreeDir string
	// Read tunes the reading of alignments.
	Read seq.ReadOptions
	// Open opens a file. nil means [os.Open].
	Open func(path string) (io.ReadCloser, error)
	// Reread keeps in memory what cannot be opened twice, such as a pipe. Set
	// it for [FitCherries], which reads the families once in each round.
	Reread bool

	held  map[string][]byte
	trees map[string]map[string][]string // paths, by folder and then name
}

// Check refuses a file that is listed twice, and a TreeDir that holds no trees.
func (c *FamilyFiles) Check() error {
	seen := map[string]bool{}
	for _, file := range c.Files {
		path, err := filepath.Abs(file)
		if err != nil {
			return fmt.Errorf("em: %w", err)
		}
		if seen[path] {
			return fmt.Errorf("em: %s is given twice", file)
		}
		seen[path] = true
	}
	if c.TreeDir == "" {
		return nil
	}
	trees, err := c.treesIn(c.TreeDir)
	if err == nil && len(trees) == 0 {
		err = fmt.Errorf("%s holds no file that ends in %s", c.TreeDir, strings.Join(treeExtensions, ", "))
	}
	if err != nil {
		return fmt.Errorf("em: the folder of trees: %w", err)
	}
	return nil
}

func (c *FamilyFiles) open(path string) (io.ReadCloser, error) {
	if text, ok := c.held[path]; ok {
		return io.NopCloser(bytes.NewReader(text)), nil
	}
	open := c.Open
	if open == nil {
		open = func(path string) (io.ReadCloser, error) { return os.Open(path) }
	}
	in, err := open(path)
	if err != nil || !c.Reread {
		return in, err
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return in, nil
	}
	text, err := io.ReadAll(in)
	if err := errors.Join(err, in.Close()); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if c.held == nil {
		c.held = map[string][]byte{}
	}
	c.held[path] = text
	return c.open(path)
}

// AreCounts reports whether any of the files is a count file. It needs Reread
// if one may be a pipe.
func (c *FamilyFiles) AreCounts() bool {
	return slices.ContainsFunc(c.Files, func(path string) bool {
		in, err := c.open(path)
		if err != nil {
			return false // the real read reports it
		}
		defer func() { _ = in.Close() }()
		return isCountFile(in)
	})
}

// Counts reads the files as count files, and merges them.
func (c *FamilyFiles) Counts() (*CherryCounts, error) {
	return MergeCherryCounts(c.Files, func(path string) (*CherryCounts, error) {
		in, err := c.open(path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = in.Close() }()
		counts, err := ReadCherryCounts(in)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return counts, nil
	})
}

// Families streams the families with their trees. After an error it goes on with
// the next Stockholm record, or else with the next file.
func (c *FamilyFiles) Families() iter.Seq2[CherryFamily, error] {
	return func(yield func(CherryFamily, error) bool) {
		for _, path := range c.Files {
			for family, err := range c.scan(path) {
				f := CherryFamily{Family: family, Source: path}
				if err == nil {
					f.Tree, err = c.treeOf(f)
				}
				if !yield(f, err) {
					return
				}
			}
		}
	}
}

const stockholmHeader = "# STOCKHOLM"

func (c *FamilyFiles) scan(path string) iter.Seq2[seq.Family, error] {
	return func(yield func(seq.Family, error) bool) {
		in, err := c.open(path)
		if err != nil {
			yield(seq.Family{}, err)
			return
		}
		defer func() { _ = in.Close() }()
		opt := c.Read
		if opt.Name, opt.AllowDuplicates = path, true; path == "-" {
			opt.Name = "stdin"
		}
		records := recordReader{text: bufio.NewReader(textio.NewReader(in))}
		for number := 1; ; number++ {
			offset := records.lines
			for family, err := range seq.ScanFamilies(&records, opt) {
				if parse := new(seq.ParseError); errors.As(err, &parse) && parse.Line > 0 {
					parse.Line += offset
				}
				if number > 1 && strings.HasPrefix(filepath.Base(opt.Name)+".", family.Name+".") {
					family.Name = fmt.Sprintf("%s#%d", family.Name, number) // it has no name but the file's
				}
				if !yield(family, err) {
					return
				}
			}
			if !records.next() {
				return
			}
		}
	}
}

// A recordReader ends before each Stockholm header but the first, so that a
// malformed record does not take the rest of its file with it.
type recordReader struct {
	text    *bufio.Reader
	pending []byte
	lines   int  // read so far
	midLine bool // whether the last piece of a line is still to come
	started bool // whether this record's header has been read
	err     error
}

func (r *recordReader) Read(p []byte) (int, error) {
	n := 0
	for n < len(p) && (len(r.pending) > 0 || r.fill()) {
		copied := copy(p[n:], r.pending)
		n, r.pending = n+copied, r.pending[copied:]
	}
	if n == 0 && len(p) > 0 {
		return 0, cmp.Or(r.err, io.EOF)
	}
	return n, nil
}

// fill takes the next piece of a line, unless the record has ended.
func (r *recordReader) fill() bool {
	if r.err != nil {
		return false
	}
	if !r.midLine {
		head, err := r.text.Peek(len(stockholmHeader))
		if err != nil && !errors.Is(err, io.EOF) {
			r.pending, r.err = head, err
			return true
		}
		if string(head) == stockholmHeader {
			if r.started {
				return false
			}
			r.started = true
		}
	}
	r.pending, r.err = r.text.ReadSlice('\n')
	if r.midLine = errors.Is(r.err, bufio.ErrBufferFull); r.midLine {
		r.err = nil
	} else {
		r.lines++
	}
	return true
}

// next passes what is left of a record, and reports whether another follows.
func (r *recordReader) next() bool {
	for r.started && r.fill() {
		continue
	}
	more := r.started && r.err == nil
	r.pending, r.started = nil, false
	return more
}

var treeExtensions = []string{".nwk", ".newick", ".tree", ".tre", ".treefile"}

// treesIn lists a folder once. Looking names up there, not in the file system,
// keeps a family's name from acting as a path.
func (c *FamilyFiles) treesIn(dir string) (map[string][]string, error) {
	if trees, ok := c.trees[dir]; ok {
		return trees, nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	trees := map[string][]string{}
	for _, e := range entries {
		name := strings.TrimSuffix(e.Name(), ".gz")
		if ext := filepath.Ext(name); slices.Contains(treeExtensions, strings.ToLower(ext)) {
			name = strings.TrimSuffix(name, ext)
			trees[name] = append(trees[name], filepath.Join(dir, e.Name()))
		}
	}
	if c.trees == nil {
		c.trees = map[string]map[string][]string{}
	}
	c.trees[dir] = trees
	return trees, nil
}

// treeOf returns nil if the family has no tree.
func (c *FamilyFiles) treeOf(f CherryFamily) (*tree.Tree, error) {
	if _, err := os.Stat(f.Source); c.TreeDir == "" && errors.Is(err, os.ErrNotExist) {
		return nil, nil // it came from c.Open, and has no folder
	}
	trees, err := c.treesIn(cmp.Or(c.TreeDir, filepath.Dir(f.Source)))
	if err != nil {
		return nil, err
	}
	file := strings.TrimSuffix(filepath.Base(f.Source), ".gz")
	var paths []string
	for _, name := range []string{f.Name, file, file + ".gz", strings.TrimSuffix(file, filepath.Ext(file))} {
		if paths = trees[name]; paths != nil {
			break
		}
	}
	switch {
	case len(paths) == 0:
		return nil, nil
	case len(paths) > 1:
		return nil, fmt.Errorf("family %q has several trees: %s", f.Name, strings.Join(paths, ", "))
	}
	in, err := c.open(paths[0])
	if err != nil {
		return nil, err
	}
	defer func() { _ = in.Close() }()
	t, err := tree.Read(in)
	if err != nil {
		return nil, fmt.Errorf("%s, the tree of family %q: %w", paths[0], f.Name, errtext.Bare(err))
	}
	return t, nil
}
