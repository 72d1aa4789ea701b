package tree_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/tree"
)

// TestRealFiles holds the readers to what Biopython, DendroPy and ape find in
// files from many programs.
func TestRealFiles(t *testing.T) {
	for _, dir := range []string{"formats/public", "formats/field"} {
		table := testenv.Data(t, dir+"/expected.tsv")
		text, err := os.ReadFile(table)
		check(t, err)
		files := 0
		for line := range strings.Lines(string(text)) {
			row := strings.Split(line, "\t")
			if len(row) > 8 && (row[1] == "newick" || row[1] == "nexus-trees") {
				files++
				t.Run(row[0], func(t *testing.T) { checkRealFile(t, filepath.Join(filepath.Dir(table), row[0]), row) })
			}
		}
		if files == 0 {
			t.Errorf("%s lists no tree file", table)
		}
	}
}

func checkRealFile(t *testing.T, path string, row []string) {
	result, sets, tips, firstName, digest, length := row[2], row[3], row[4], row[6], row[7], row[8]
	var trees []*tree.Tree
	var failure error
	for tr, err := range tree.ScanFile(path) {
		if failure = err; err == nil {
			trees = append(trees, tr)
			wantSameTree(t, parse(t, tr.String()), tr)
		}
	}
	if cause, ok := strings.CutPrefix(result, "error: "); !ok {
		check(t, failure)
	} else if wantError(t, failure, path, cause); !errors.Is(failure, io.ErrUnexpectedEOF) {
		t.Errorf("%v is not recognizable as a cut file", failure)
	}
	if strconv.Itoa(len(trees)) != sets {
		t.Fatalf("%d trees, want %s", len(trees), sets)
	}
	first := trees[0]
	if names := first.TipNames(); strconv.Itoa(len(names)) != tips || names[0] != firstName {
		t.Errorf("%d tips from %q, want %s from %q", len(names), names[0], tips, firstName)
	}
	if digest != "-" && cladeDigest(first) != digest {
		t.Errorf("the clades have digest %s, want %s", cladeDigest(first), digest)
	}
	if length == "none" {
		if slices.ContainsFunc(first.Nodes, func(n tree.Node) bool { return n.HasLength }) {
			t.Error("found a length")
		}
	} else if want, err := strconv.ParseFloat(length, 64); err != nil || math.Abs(first.Length()-want) > 1e-9*want {
		t.Errorf("length %v, want %s", first.Length(), length)
	}
}

func cladeDigest(t *tree.Tree) string {
	var lines []string
	for v, names := range clades(t) {
		if !t.Nodes[v].IsTip() {
			lines = append(lines, strings.Join(names, "\t"))
		}
	}
	slices.Sort(lines)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(slices.Compact(lines), "\n")+"\n")))[:16]
}
