package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/ramus-phylo/ramus/examples/cli/clitest"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

func readFamily(t *testing.T, o clitest.Outcome, folder string, number int) []seq.Sequence {
	t.Helper()
	var rows []seq.Sequence
	text := o.File(fmt.Sprintf("%s/family%06d.fa", folder, number))
	for row, err := range seq.Scan(strings.NewReader(text), seq.ReadOptions{}) {
		if err != nil {
			t.Fatal(err)
		}
		rows = append(rows, row)
	}
	return rows
}

func TestFamilyFilesAgree(t *testing.T) {
	o := clitest.Run(t, program, "--demo", "--seed", "1").Want(0, "Families: 20, with 6 leaves")
	labeled, err := tree.Parse(o.File("tree.nwk"))
	if err != nil {
		t.Fatal(err)
	}
	for number := 1; number <= 20; number++ {
		history := seq.Alignment{Rows: readFamily(t, o, "histories", number)}
		aligned := seq.Alignment{Rows: readFamily(t, o, "alignments", number)}
		if history.Validate() != nil || aligned.Validate() != nil || !slices.Equal(aligned.Names(), labeled.TipNames()) {
			t.Fatalf("family %d is not aligned on the tree's tips", number)
		}
		for _, node := range labeled.Nodes {
			if !slices.Contains(history.Names(), node.Label) {
				t.Errorf("family %d has no row for node %q", number, node.Label)
			}
		}
		for i, leaf := range readFamily(t, o, "leaves", number) {
			row := history.Rows[slices.Index(history.Names(), leaf.Name)]
			if leaf != aligned.Rows[i].Ungapped() || leaf != row.Ungapped() {
				t.Errorf("family %d: %s differs between the files", number, leaf.Name)
			}
		}
	}

	// The model and tree that were written give the same families, however many.
	again := clitest.Run(t, program, "families", "--model", o.Path("model.json"), "--tree", o.Path("tree.nwk"),
		"--families", "3", "--seed", "1", "--out", t.TempDir()).Want(0)
	if diff := cmp.Diff(readFamily(t, o, "histories", 3), readFamily(t, again, "histories", 3)); diff != "" {
		t.Error(diff)
	}

	clitest.Run(t, program, "--out", o.Dir, "--force").Want(0)
	if left, _ := os.ReadDir(o.Path("leaves")); len(left) != 1 {
		t.Errorf("%d families are left after a run that made one", len(left))
	}
}

func TestPairsFollowTheFlags(t *testing.T) {
	const pairs, length, time = 300, 100.0, 0.3
	o := clitest.Run(t, program, "--subst", "jc69", "--r", "0", "--seed", "2",
		"--families", fmt.Sprint(pairs), "--length", fmt.Sprint(length), "--time", fmt.Sprint(time)).Want(0, "TKF91")
	var matched, same float64
	for number := 1; number <= pairs; number++ {
		rows := readFamily(t, o, "alignments", number)
		for i, a := range []byte(rows[0].Letters) {
			if b := rows[1].Letters[i]; a != '-' && b != '-' {
				if matched++; a == b {
					same++
				}
			}
		}
	}
	// Both are held to four standard errors. Lengths are geometric.
	if want := 0.25 + 0.75*math.Exp(-4*time/3); math.Abs(same/matched-want) > 4*math.Sqrt(want*(1-want)/matched) {
		t.Errorf("identity is %v, want %v", same/matched, want)
	}
	if got := o.Number("mean_length"); math.Abs(got-length) > 4*length/math.Sqrt(pairs) {
		t.Errorf("mean length is %v, want %v", got, length)
	}
}

func TestFamiliesOfAnyModel(t *testing.T) {
	for file, name := range map[string]string{"mixture-v1.json": "TKF92 mixture", "mixdom-v1.json": "MixDom"} {
		o := clitest.Run(t, program, "--model", "../../tkf/testdata/"+file, "--families", "2", "--seed", "3").Want(0, "Model: "+name)
		again := clitest.Run(t, program, "--model", o.Path("model.json"), "--families", "2", "--seed", "3", "--out", t.TempDir()).Want(0)
		if diff := cmp.Diff(readFamily(t, o, "histories", 2), readFamily(t, again, "histories", 2)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestFamilyRefusals(t *testing.T) {
	for _, c := range []struct {
		args, stdin string
		status      int
		want        string
	}{
		{"--families 0", "", 2, "--families"},
		{"--lambda 0.06", "", 2, "below mu"},
		{"--lambda 0.04 --length 9", "", 2, "not both"},
		{"--r 1", "", 2, "--r at least 0"},
		{"--time NaN", "", 2, "--time"},
		{"--demo --time 1", "", 2, "not both"},
		{"--model m.json --mu 1", "", 2, "whole model"},
		{"--length 1e9", "", 1, "limit"},
		{"--subst nonesuch", "", 1, "nonesuch"},
		{"--model -", "{", 1, "stdin"},
		{"--tree -", "(oak:1,elm);", 1, "elm"},
		{"--tree -", "(oak:1,:1);", 1, "tip 2 has no name"},
		{"--tree -", "(oak:1,oak:1);", 1, "oak"},
	} {
		o := clitest.Pipe(t, program, c.stdin, strings.Fields(c.args)...).Want(c.status, c.want)
		if _, err := os.Stat(o.Dir); err == nil {
			t.Errorf("%s left an output folder", c.args)
		}
	}
}

func TestFamiliesWithRateClasses(t *testing.T) {
	path := t.TempDir() + "/model.json"
	const text = `{"format": "ramus-model", "version": 1, "substitution": {"alphabet": "binary",
		"classes": [{"weight": 1, "exchangeabilities": [2], "frequencies": [0.5, 0.5]}],
		"rates": [{"weight": 0.5, "rate": 0}, {"weight": 0.5, "rate": 2}]}}`
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	clitest.Run(t, program, "--model", path).Want(1, "give it as --subst")
	first := clitest.Run(t, program, "--subst", path, "--seed", "1").Want(0, "TKF92 with site classes")
	again := clitest.Run(t, program, "--model", first.Path("model.json"), "--seed", "1").Want(0)
	if diff := cmp.Diff(readFamily(t, first, "histories", 1), readFamily(t, again, "histories", 1)); diff != "" {
		t.Error(diff)
	}
}
