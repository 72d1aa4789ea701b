package seq

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"
)

// ListFiles replaces each folder among paths by the sequence files directly in
// it, in order of name. Other paths stay as they are.
//
// Hidden entries are ignored. Inner folders, and files whose name and content
// both say that they are something else, such as a README or a tree, are
// returned in skipped, for the caller to report. A folder with no sequence file
// is an error.
func ListFiles(paths ...string) (files, skipped []string, err error) {
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, nil, fmt.Errorf("seq: %w", err)
		}
		before := len(files)
		for _, entry := range entries {
			switch file := filepath.Join(path, entry.Name()); {
			case strings.HasPrefix(entry.Name(), "."):
			case holdsSomethingElse(file):
				skipped = append(skipped, file)
			default:
				files = append(files, file)
			}
		}
		if len(files) == before {
			return nil, nil, fileError(path, fmt.Errorf("%w directly in this folder", ErrNoSequences))
		}
	}
	return files, skipped, nil
}

// holdsSomethingElse is false in case of doubt, so that a damaged file gets its
// error when it is read. NEXUS files often hold only trees.
func holdsSomethingElse(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return err == nil
	}
	_, hint := splitFileName(path)
	if hint != "" && hint != NEXUS {
		return hint.sitesOnly()
	}
	err := scanFile(path, ReadOptions{}, func(Family) bool { return false })
	return errors.Is(err, ErrNoSequences) || errors.Is(err, ErrFormat) && hint == ""
}

// ScanFiles returns the families of each file in turn, as [ScanFamilies] reads
// them with the file's path as opt.Name. [ListFiles] finds the files of a folder.
func ScanFiles(files []string, opt ReadOptions) iter.Seq2[Family, error] {
	return func(yield func(Family, error) bool) {
		for _, path := range files {
			if err := scanFile(path, opt, func(f Family) bool { return yield(f, nil) }); err != nil {
				if !errors.Is(err, errStopped) {
					yield(Family{}, err)
				}
				return
			}
		}
	}
}

func scanFile(path string, opt ReadOptions, yield func(Family) bool) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("seq: %w", err)
	}
	defer func() { _ = file.Close() }()
	opt.Name = path
	for f, err := range ScanFamilies(file, opt) {
		if err != nil {
			return err
		}
		if !yield(f) {
			return errStopped
		}
	}
	return nil
}
