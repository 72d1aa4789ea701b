package seq

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"
)

// ScanPaths returns the families of several files and folders, in the order
// given, as [ScanFamilies] reads them. The path "-" is standard input. Each
// file's path takes the place of opt.Name.
//
// A folder stands for the files directly in it, in order of name, less the
// hidden ones. Those that hold no sequences, such as a README or a tree, and
// inner folders are reported to opt.Skip. A damaged sequence file is an error
// wherever it is, and so is a folder with no family.
func ScanPaths(paths []string, opt ReadOptions) iter.Seq2[Family, error] {
	return func(yield func(Family, error) bool) {
		emit := func(f Family) error {
			if !yield(f, nil) {
				return errStopped
			}
			return nil
		}
		for _, path := range paths {
			scan := scanFile
			if path != "-" && isFolder(path) {
				scan = scanFolder
			}
			if _, err := scan(path, opt, emit); err != nil {
				if !errors.Is(err, errStopped) {
					yield(Family{}, err)
				}
				return
			}
		}
	}
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func scanFile(path string, opt ReadOptions, emit func(Family) error) (families int, err error) {
	file := os.Stdin
	if opt.Name = "stdin"; path != "-" {
		if file, err = os.Open(path); err != nil {
			return 0, fmt.Errorf("seq: %w", err)
		}
		defer file.Close() //nolint:errcheck // only read
		opt.Name = path
	}
	for f, err := range ScanFamilies(file, opt) {
		if err == nil {
			err = emit(f)
		}
		if err != nil {
			return families, err
		}
		families++
	}
	return families, nil
}

func scanFolder(folder string, opt ReadOptions, emit func(Family) error) (families int, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return 0, fmt.Errorf("seq: %w", err)
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		n, skippable := 0, true
		if isFolder(path) {
			err = fileError(path, errors.New("a folder inside a folder is not read; name it too"))
		} else {
			n, err = scanFile(path, opt, emit)
			skippable = n == 0 && isOtherFile(path, err)
		}
		if skippable && opt.Skip != nil {
			opt.Skip(path, err)
		} else if err != nil {
			return families, err
		}
		families += n
	}
	if families == 0 {
		return 0, fileError(folder, fmt.Errorf("%w in this folder", ErrNoSequences))
	}
	return families, nil
}

// isOtherFile tells a file that was never meant to hold sequences from a
// damaged one, by its name. NEXUS files often hold only trees.
func isOtherFile(path string, err error) bool {
	_, hint := splitFileName(path)
	return errors.Is(err, ErrFormat) && hint == "" || errors.Is(err, ErrNoSequences) && (hint == "" || hint == NEXUS)
}
