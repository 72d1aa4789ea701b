package cli

import (
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"

	"github.com/ramus-phylo/ramus/seq"
)

// Files replaces each folder among paths by the sequence files in it, as
// [seq.ListFiles] does, and reports what it passes over. The summary lists the
// folder, not its files.
func (r *Run) Files(paths ...string) ([]string, error) {
	var all []string
	for _, name := range paths {
		files := []string{name}
		var skipped []string
		var err error
		if r.inDemo(name) {
			if inside, _ := fs.Glob(r.cmd.DemoFiles, path.Join(name, "*")); inside != nil {
				files = inside
			}
		} else if name != "-" {
			if files, skipped, err = seq.ListFiles(name); err != nil {
				return nil, err
			}
		}
		if files[0] != name && r.addFolder(name, files) && len(skipped) > 0 {
			r.Notef("Skipped what holds no sequences in %s: %s", name, shortList(skipped))
		}
		all = append(all, files...)
	}
	return all, nil
}

// addFolder lists a folder in place of its files, and reports whether it is new.
func (r *Run) addFolder(name string, files []string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, file := range files {
		r.seen[file] = true
	}
	return r.addInput(name)
}

// Families streams the families of files, folders and "-". The first error ends
// the iteration.
func (r *Run) Families(paths ...string) iter.Seq2[seq.Family, error] {
	return func(yield func(seq.Family, error) bool) {
		files, err := r.Files(paths...)
		for more := true; more && err == nil && len(files) > 0; files = files[1:] {
			name := files[0]
			more, err = Read(r, name, func(in io.Reader) (bool, error) {
				for f, err := range seq.ScanFamilies(in, r.readOptions(name)) {
					if err != nil || !yield(f, nil) {
						return false, err
					}
				}
				return true, nil
			})
		}
		if err != nil {
			yield(seq.Family{}, err)
		}
	}
}

// ReadFamilies collects [Run.Families].
func (r *Run) ReadFamilies(paths ...string) ([]seq.Family, error) {
	var families []seq.Family
	for f, err := range r.Families(paths...) {
		if err != nil {
			return nil, err
		}
		families = append(families, f)
	}
	return families, nil
}

// ReadFamily reads an input that holds exactly one family, aligned or not.
func (r *Run) ReadFamily(name string) (seq.Family, error) {
	var family seq.Family
	for f, err := range r.Families(name) {
		if err != nil {
			return seq.Family{}, err
		}
		if family.Rows != nil {
			return seq.Family{}, fmt.Errorf("%s holds more than one family; give one at a time", InputName(name))
		}
		family = f
	}
	return family, nil
}

// ReadAlignment reads a file that holds exactly one alignment.
func (r *Run) ReadAlignment(name string) (seq.Alignment, error) {
	return Read(r, name, func(in io.Reader) (seq.Alignment, error) {
		return seq.ReadAlignment(in, r.readOptions(name))
	})
}

func (r *Run) readOptions(name string) seq.ReadOptions {
	opt := r.ReadOptions
	opt.Name = InputName(name)
	return opt
}
