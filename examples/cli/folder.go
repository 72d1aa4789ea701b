package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	summaryFile    = "summary.json"
	checkpointFile = "checkpoint"
	recordFile     = ".ramus-run"
	stagePrefix    = ".ramus-partial-"

	// formatVersion is that of the record and the checkpoint.
	formatVersion = 1
)

var errUndeclared = errors.New("it is not among the program's Outputs")

// A record says which run owns an output folder and which files are its own.
// It is written before they are, so it also covers a run that was killed.
type record struct {
	Version  int               `json:"version"`
	Program  string            `json:"program"`
	Seed     uint64            `json:"seed"`
	Settings map[string]string `json:"settings,omitempty"`
	Inputs   map[string]string `json:"inputs,omitempty"` // SHA-256 by path
	Files    []string          `json:"files"`
}

// A folder is the output folder. File names are relative and use slashes.
type folder struct {
	dir     string
	outputs []string // the names that this run may write
	made    bool     // this run made dir

	before  record                 // of the earlier run, if any
	earlier map[string]fs.FileInfo // its files, and any that bear the name of an output
	byStamp map[stamp][]string     // the keys of earlier
	keep    map[string]bool        // earlier files that stay
	adopted []string               // those among them that a resumed run goes on writing
	replace bool                   // the user allows earlier files to go

	now     record
	claimed bool     // the earlier files are gone, and the record is this run's
	stage   string   // where files wait, once there are any
	staged  []string // the complete files there
}

// A stamp narrows the search for a file that may be known by another path.
type stamp struct{ size, modified int64 }

func stampOf(info fs.FileInfo) stamp { return stamp{info.Size(), info.ModTime().UnixNano()} }

// openFolder makes dir, checks that it is writable, and sees what it holds.
func openFolder(dir string, outputs []string) (*folder, error) {
	f := &folder{dir: dir, outputs: slices.Concat(outputs, []string{summaryFile, checkpointFile}), keep: map[string]bool{}}
	_, err := os.Stat(dir)
	f.made = errors.Is(err, fs.ErrNotExist)
	if _, err = f.stagePath(summaryFile); err == nil {
		err = os.Remove(f.stage)
		f.stage = ""
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write in the output folder %s: %w", dir, err)
	}
	return f, f.survey()
}

func (f *folder) path(name string) string {
	return filepath.Join(f.dir, filepath.FromSlash(name))
}

func (f *folder) survey() error {
	text, err := os.ReadFile(f.path(recordFile))
	if err == nil {
		err = json.Unmarshal(text, &f.before)
	}
	if err == nil && f.before.Version != formatVersion {
		err = fmt.Errorf("its version is %d, not %d", f.before.Version, formatVersion)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot read %s: %w; choose another folder with --out", f.path(recordFile), err)
	}

	names := slices.Clone(f.before.Files)
	for _, name := range f.outputs {
		info, err := os.Stat(f.path(strings.TrimSuffix(name, "/")))
		if err == nil && info.IsDir() != strings.HasSuffix(name, "/") {
			return fmt.Errorf("%s is in the way of a result: move it, or choose another folder with --out", f.path(name))
		}
		names = append(names, name)
		entries, _ := os.ReadDir(f.path(name)) // none unless it is a folder
		for _, e := range entries {
			names = append(names, name+e.Name())
		}
	}
	f.earlier, f.byStamp = map[string]fs.FileInfo{}, map[stamp][]string{}
	for _, name := range names {
		if f.earlier[name] != nil || !filepath.IsLocal(name) {
			continue
		}
		if info, err := os.Stat(f.path(name)); err == nil && !info.IsDir() {
			f.earlier[name] = info
			f.byStamp[stampOf(info)] = append(f.byStamp[stampOf(info)], name)
		}
	}
	return nil
}

func (f *folder) occupied() error {
	return fmt.Errorf("%s already holds results (%s): choose another folder with --out, or replace them with --force",
		f.dir, shortList(slices.Sorted(maps.Keys(f.earlier))))
}

func shortList(names []string) string {
	if len(names) > 5 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:3], ", "), len(names)-3)
	}
	return strings.Join(names, ", ")
}

// finished reports whether an earlier run left a summary.
func (f *folder) finished() bool { return f.earlier[summaryFile] != nil }

func (f *folder) mayWrite(name string) bool {
	return slices.ContainsFunc(f.outputs, func(output string) bool {
		return name == output || strings.HasSuffix(output, "/") && strings.HasPrefix(name, output)
	})
}

// protect makes sure that this run neither replaces nor removes an input.
func (f *folder) protect(input fs.FileInfo) error {
	for _, name := range f.byStamp[stampOf(input)] {
		if !os.SameFile(input, f.earlier[name]) {
			continue
		}
		if f.mayWrite(name) {
			return fmt.Errorf("%s is an input, and the results would replace it: choose another folder with --out", f.path(name))
		}
		f.keep[name] = true
	}
	return nil
}

// stagePath returns the place where the named file waits.
func (f *folder) stagePath(name string) (string, error) {
	if name != recordFile && (!f.mayWrite(name) || !filepath.IsLocal(name)) {
		return "", errUndeclared
	}
	if f.stage == "" {
		if err := os.MkdirAll(f.dir, 0o777); err != nil {
			return "", err
		}
		stage, err := os.MkdirTemp(f.dir, stagePrefix)
		if err != nil {
			return "", err
		}
		f.stage = stage
	}
	path := filepath.Join(f.stage, filepath.FromSlash(name))
	return path, os.MkdirAll(filepath.Dir(path), 0o777)
}

// put replaces a file of the folder in one step.
func (f *folder) put(name string, data []byte, durable bool) error {
	path, err := f.stagePath(name)
	if err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil && durable {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(path, f.path(name))
}

// claim removes the earlier run's files. Its summary goes first, so that what a
// kill may leave does not look finished.
func (f *folder) claim() error {
	if f.claimed {
		return nil
	}
	if !f.replace {
		// Another run may have used the folder since this one began.
		if err := f.survey(); err != nil {
			return err
		}
		if len(f.earlier) > 0 {
			return f.occupied()
		}
	}
	for _, name := range slices.Concat([]string{summaryFile}, f.before.Files) {
		if f.keep[name] || !filepath.IsLocal(name) {
			continue
		}
		if err := os.Remove(f.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if f.replace {
		entries, _ := os.ReadDir(f.dir) // tidying up after killed runs is optional
		for _, e := range entries {
			if path := f.path(e.Name()); strings.HasPrefix(e.Name(), stagePrefix) && e.Name() != filepath.Base(f.stage) {
				_ = os.RemoveAll(path)
			} else if e.IsDir() && slices.ContainsFunc(f.before.Files, func(name string) bool { return strings.HasPrefix(name, e.Name()+"/") }) {
				_ = os.Remove(path) // only if empty
			}
		}
	}
	f.claimed = true
	return nil
}

// own adds names to the record.
func (f *folder) own(names ...string) error {
	known := len(f.now.Files)
	f.now.Files = slices.Concat(f.now.Files, f.adopted, names)
	slices.Sort(f.now.Files)
	if f.now.Files = slices.Compact(f.now.Files); len(f.now.Files) == known {
		return nil
	}
	text, err := json.Marshal(f.now)
	if err != nil {
		return err
	}
	return f.put(recordFile, append(text, '\n'), f.now.Settings != nil)
}

// publish moves the staged files into the claimed folder, in the order in which
// they were completed.
func (f *folder) publish() error {
	if err := f.own(f.staged...); err != nil {
		return err
	}
	for _, name := range f.staged {
		if err := os.MkdirAll(filepath.Dir(f.path(name)), 0o777); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(f.stage, filepath.FromSlash(name)), f.path(name)); err != nil {
			return err
		}
	}
	return nil
}

// strays lists the files that could pass for this run's results and are not.
func (f *folder) strays() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.earlier)), func(name string) bool {
		_, replaced := slices.BinarySearch(f.now.Files, name)
		_, removed := slices.BinarySearch(f.before.Files, name)
		return replaced || removed
	})
}

// setAside keeps the staged files in a folder of their own, which it returns.
func (f *folder) setAside() string {
	stage := f.stage
	f.stage = ""
	visible := f.path("set-aside-" + strings.TrimPrefix(filepath.Base(stage), stagePrefix))
	if os.Rename(stage, visible) != nil {
		return stage
	}
	return visible
}

// close removes what is still staged, and the folder if this run made it in vain.
func (f *folder) close() {
	_ = os.RemoveAll(f.stage)
	if f.made {
		_ = os.Remove(f.dir) // only if empty
	}
}
