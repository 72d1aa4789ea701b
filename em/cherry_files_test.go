package em

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// describeFamilies gives each family's name and number of tips, or its error.
func describeFamilies(files *FamilyFiles) (lines []string) {
	for f, err := range files.Families() {
		switch {
		case err != nil:
			lines = append(lines, err.Error())
		case f.Tree != nil:
			lines = append(lines, fmt.Sprint(f.Name, " ", len(f.Tree.Tips())))
		default:
			lines = append(lines, f.Name)
		}
	}
	return lines
}

func textFile(name, text string) *FamilyFiles {
	return &FamilyFiles{Files: []string{name}, Open: func(string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil }}
}

const threeRecords = "# STOCKHOLM 1.0\n#=GF ID first\na AC\nb AG\n//\n" +
	"# STOCKHOLM 1.0\n#=GF ID second\na AC\nb A C G\n//\n" +
	"# STOCKHOLM 1.0\na AC\nb AG\n//\n"

func TestABadRecordDoesNotTakeItsFileWithIt(t *testing.T) {
	for _, text := range []string{threeRecords, "\ufeff" + strings.ReplaceAll(threeRecords, "\n", "\r\n")} {
		got := describeFamilies(textFile("all.sto", text))
		if len(got) != 3 || got[0] != "first" || !strings.Contains(got[1], "all.sto: line 9") || got[2] != "all#3" {
			t.Errorf("got %q", got)
		}
	}
}

func TestFamilyFilesFindTheTrees(t *testing.T) {
	const pair = ">a\nAC\n>b\nAG\n"
	dir := t.TempDir()
	for name, text := range map[string]string{
		"one.fa": pair, "one.nwk": "(a,b);", "two.fa": pair, "two.fa.treefile": "(a,b,c);", "bare.fa": pair,
		"named.sto": "# STOCKHOLM 1.0\n#=GF ID one\na AC\n//\n# STOCKHOLM 1.0\n#=GF ID ./one\na AC\n//\n",
		"twice.fa":  pair, "twice.nwk": "(a,b);", "twice.tre": "(a,b);", "cut.fa": pair, "cut.nwk": "(a,",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	var files FamilyFiles
	for _, name := range []string{"one.fa", "two.fa", "bare.fa", "named.sto", "twice.fa", "cut.fa", "absent.fa"} {
		files.Files = append(files.Files, filepath.Join(dir, name))
	}
	got := describeFamilies(&files)
	if !slices.Equal(got[:5], []string{"one 2", "two 3", "bare", "one 2", "./one"}) ||
		!strings.Contains(got[5], "several trees") || !strings.Contains(got[6], "cut.nwk") || !strings.Contains(got[7], "absent.fa") {
		t.Errorf("got %q", got)
	}

	files.TreeDir = t.TempDir()
	wantMention(t, files.Check(), "holds no file")
	files.Files = append(files.Files, dir+"/./one.fa")
	wantMention(t, files.Check(), "one.fa is given twice")
}

func FuzzFamilyFiles(f *testing.F) {
	f.Add(threeRecords)
	f.Add(">a\nACgtGT\n>b\nAC..GA\n>c\n--..GA\n")
	f.Add("2 3\na ACG\nb A-G\n")
	finder := certain(newCherryFinder(nil, CherrySettings{Model: cherryTruth().Subst(), Method: Ancestors}))
	f.Fuzz(func(t *testing.T, text string) {
		counts := NewCherryTensor(finder.settings.Model.Alphabet())
		for family, err := range textFile("input", text).Families() {
			if err != nil {
				continue
			}
			if found, err := finder.find(t.Context(), family, 0); err == nil {
				if err := counts.Count(found); err != nil {
					t.Error(err)
				}
			}
		}
	})
}
