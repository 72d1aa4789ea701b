package main

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

// alignCommand aligns in.fa on one thread, and leaves alignment.fa beside it.
func alignCommand(label, program string, flags ...string) command {
	return command{label: label, args: append([]string{program, "--threads", "1", "--seed", "1", "--out", ".", "in.fa"}, flags...)}
}

// benchAlign runs the default method beside MUSCLE on BAliBASE.
func benchAlign(b *bench) error {
	align, err := b.build("align")
	if err != nil {
		return err
	}
	commands := []command{alignCommand("align", align)}
	if muscle, ok := b.peer("muscle"); ok {
		commands = append(commands, command{
			label: "muscle", args: []string{muscle, "-align", "in.fa", "-output", "alignment.fa", "-threads", "1"},
		})
	}
	return b.alignBAliBASE(commands...)
}

// benchAnneal runs sequence annealing on BAliBASE.
func benchAnneal(b *bench) error {
	align, err := b.build("align")
	if err != nil {
		return err
	}
	return b.alignBAliBASE(alignCommand("align --method fsa", align, "--method", "fsa"))
}

func (b *bench) alignBAliBASE(commands ...command) error {
	archive, err := b.data("balibase/balibase.tar.gz")
	if err != nil {
		return err
	}
	references, err := readReferences(archive)
	if err != nil {
		return err
	}
	return b.alignFamilies(fmt.Sprintf("%d families", len(references)), references, commands...)
}

// benchAlignLarge shows how the cost grows, and what sampling pairs loses, on
// simulated families of about 300 residues.
func benchAlignLarge(b *bench) error {
	align, err := b.build("align")
	if err != nil {
		return err
	}
	for _, n := range []int{250, 500, 1000} {
		truth, err := simulateProteins(n)
		if err != nil {
			return err
		}
		commands := []command{alignCommand("sampled pairs", align)}
		if n == 250 {
			commands = append(commands, alignCommand("all pairs", align, "--pairs", "all"))
		}
		if err := b.alignFamilies(fmt.Sprintf("%d sequences", n), []seq.Alignment{truth}, commands...); err != nil {
			return err
		}
	}
	return nil
}

// simulateProteins evolves n sequences on a pure-birth tree of height 0.7.
func simulateProteins(n int) (seq.Alignment, error) {
	rng := rand.New(rand.NewPCG(1, uint64(n)))
	t, tips, height := &tree.Tree{Nodes: []tree.Node{{}}}, []int{0}, 0.0
	for len(tips) < n {
		k, child := rng.IntN(len(tips)), len(t.Nodes)
		t.Nodes[tips[k]].Children = []int{child, child + 1}
		t.Nodes = append(t.Nodes, tree.Node{HasLength: true}, tree.Node{HasLength: true})
		tips[k] = child
		tips = append(tips, child+1)
		wait := rng.ExpFloat64() / float64(len(tips))
		for _, v := range tips {
			t.Nodes[v].Length += wait
		}
		height += wait
	}
	for v := range t.Nodes {
		t.Nodes[v].Length *= 0.7 / height
		t.Nodes[v].Label = fmt.Sprint("s", v)
	}
	model, err := tkf.New(ctmc.LG(), tkf.RatesForLength(0.03, 0.65, 300))
	if err != nil {
		return seq.Alignment{}, err
	}
	// Lengths at equilibrium vary widely, so draw until one is near the mean.
	for {
		history, err := model.SimulateTree(rng, t)
		if err != nil {
			return seq.Alignment{}, err
		}
		if length := len(history.Alignment.Rows[t.Root].Ungapped().Letters); length >= 290 && length <= 320 {
			return history.Tips(), nil
		}
	}
}

// alignFamilies gives each family to the commands in turn, and prints their
// total costs and mean scores.
func (b *bench) alignFamilies(title string, references []seq.Alignment, commands ...command) error {
	totals, sp, tc := make([]result, len(commands)), make([]float64, len(commands)), make([]float64, len(commands))
	for _, reference := range references {
		var input strings.Builder
		for _, row := range reference.Rows {
			fmt.Fprintf(&input, ">%s\n%s\n", row.Name, strings.ToUpper(row.Ungapped().Letters))
		}
		for i := range commands {
			commands[i].files = map[string]string{"in.fa": input.String()}
		}
		results, err := b.race(1, commands...)
		if err != nil {
			return err
		}
		for i, r := range results {
			file, err := os.Open(filepath.Join(r.dir, "alignment.fa"))
			if err != nil {
				return err
			}
			test, err := seq.ReadAlignment(file, seq.ReadOptions{Name: file.Name()})
			if err = errors.Join(err, file.Close()); err != nil {
				return err
			}
			pairs, columns, err := scoreAlignment(reference, test)
			if err != nil {
				return fmt.Errorf("%s on %s: %w", r.label, reference.Name, err)
			}
			t, n := &totals[i], float64(len(references))
			t.label, t.cpu, t.wall, t.peakMB = r.label, t.cpu+r.cpu, t.wall+r.wall, max(t.peakMB, r.peakMB)
			sp[i], tc[i] = sp[i]+pairs/n, tc[i]+columns/n
			t.note = fmt.Sprintf("SP %.4f, TC %.4f", sp[i], tc[i])
		}
	}
	b.compare(title, totals...)
	return nil
}

// readReferences returns the alignments in an archive's folder named ref.
func readReferences(archive string) (references []seq.Alignment, err error) {
	files, err := readArchive(archive)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if path.Base(path.Dir(name)) != "ref" {
			continue
		}
		reference, err := seq.ReadAlignment(strings.NewReader(files[name]), seq.ReadOptions{Name: name})
		if err != nil {
			return nil, err
		}
		references = append(references, reference)
	}
	return references, nil
}

// scoreAlignment returns the shares of the reference's pairs of residues (SP) and
// of its columns (TC) that test has too. Only upper-case residues count, and only
// columns with two or more of them.
func scoreAlignment(reference, test seq.Alignment) (sp, tc float64, err error) {
	rowOf, err := seq.MatchNames(reference.Names(), test.Rows)
	if err != nil {
		return 0, 0, err
	}
	went := make([][]int, reference.Columns()) // the columns of test
	for k, row := range reference.Rows {
		other, at := test.Rows[rowOf[k]], 0
		if !strings.EqualFold(row.Ungapped().Letters, other.Ungapped().Letters) {
			return 0, 0, fmt.Errorf("the residues of %s have changed", row.Name)
		}
		for c, letter := range []byte(row.Letters) {
			if letter == '-' {
				continue
			}
			for other.Letters[at] == '-' {
				at++
			}
			if letter < 'a' {
				went[c] = append(went[c], at)
			}
			at++
		}
	}
	var pairs, columns float64
	for _, places := range went {
		if len(places) < 2 {
			continue
		}
		seen := map[int]float64{}
		for k, at := range places {
			sp, pairs = sp+seen[at], pairs+float64(k)
			seen[at]++
		}
		if columns++; len(seen) == 1 {
			tc++
		}
	}
	return sp / pairs, tc / columns, nil
}
