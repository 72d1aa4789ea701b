package main

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/ramus-phylo/ramus/seq"
)

// beastClasses are jars that Debian's launcher leaves off the class path, though
// BEAST's Skygrid operator needs them.
var beastClasses = []string{"netlib-java", "f2jutil", "jlapack-blas", "jlapack-lapack", "jlapack-xerbla"}

// benchEbola runs both programs under the same priors on the same columns.
func benchEbola(b *bench) error {
	const steps, draws = 8_000_000, 4000
	path, err := b.data("mtdna/ebola-2014.fasta.gz")
	if err != nil {
		return err
	}
	program, err := b.build("skyline")
	if err != nil {
		return err
	}
	commands := []command{{label: "ramus", args: []string{
		program, path, "--dates", "names", "--prior", "skygrid", "--groups", "50", "--cutoff", "0.5",
		"--samples", strconv.Itoa(draws), "--out", "out", "--seed", "1", "--threads", "1",
	}}}
	taxa, sequences, present, err := beastData(path)
	if err != nil {
		return err
	}
	if peer, found := b.peer("beast-mcmc"); found {
		commands = append(commands, command{
			label: "BEAST 1", args: []string{peer, "-seed", "1", "-threads", "0", "-beagle_SSE", "model.xml"},
			env:   []string{"CLASSPATH=/usr/share/java/" + strings.Join(beastClasses, ".jar:/usr/share/java/") + ".jar"},
			files: map[string]string{"model.xml": fmt.Sprintf(skygridModel, taxa, sequences, steps, steps/draws)},
		})
	}
	var runs []efficiency
	rows := [][]string{{"median and 95% interval", "rate × 1000", "root"}}
	for i, c := range commands {
		r, err := b.run(c)
		if err != nil {
			return err
		}
		log, trees, chains := []string{"out/trace.log", "beast.log"}[i], []string{"out/trees.nex", "beast.trees"}[i], []int{4, 1}[i]
		e, err := assess(r, trees, "", chains)
		if err != nil {
			return fmt.Errorf("%w\n%s", err, r.output)
		}
		// The columns are the height, the log rate, the log precision and the log sizes.
		values, err := readColumns(r, log, "Tree.height", "clock.rate", "skygrid.precision", "skygrid.logPopSize")
		if err != nil {
			return err
		}
		if chains == 1 {
			values = values.afterBurnIn()
		}
		var rates, roots []float64
		for _, row := range values {
			rates, roots = append(rates, 1000*row[1]), append(roots, present-row[0])
			row[1], row[2] = math.Log(row[1]), math.Log(row[2])
		}
		e.ess, e.height = min(e.ess, values.leastESS(chains)), present-stat.Mean(roots, nil)
		runs, rows = append(runs, e), append(rows, []string{c.label, interval(rates, figure), interval(roots, seq.FormatYear)})
	}
	b.compareEfficiency("Ebola, Skygrid", runs...)
	b.table(rows...)
	return nil
}

func interval(values []float64, format func(float64) string) string {
	slices.Sort(values)
	at := func(p float64) string { return format(stat.Quantile(p, stat.Empirical, values, nil)) }
	return fmt.Sprintf("%s (%s to %s)", at(0.5), at(0.025), at(0.975))
}

// beastData returns the XML of the dates and of the complete columns, and the
// latest date.
func beastData(path string) (taxa, sequences string, present float64, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", "", 0, err
	}
	a, err := seq.ReadAlignment(bytes.NewReader(text), seq.ReadOptions{})
	if err != nil {
		return "", "", 0, err
	}
	incomplete := make([]bool, len(a.Rows[0].Letters))
	for _, row := range a.Rows {
		for i, letter := range row.Letters {
			incomplete[i] = incomplete[i] || !strings.ContainsRune("ACGTacgt", letter)
		}
	}
	for tip, row := range a.Rows {
		dates, err := seq.DatesFromNames([]string{row.Name})
		if err != nil {
			return "", "", 0, err
		}
		var letters []byte
		for i, letter := range []byte(row.Letters) {
			if !incomplete[i] {
				letters = append(letters, letter)
			}
		}
		present = max(present, dates[0].Latest)
		taxa += fmt.Sprintf("\n"+`<taxon id="t%d"><date value="%v" direction="forwards" units="years"/></taxon>`, tip, dates[0].Latest)
		sequences += fmt.Sprintf("\n"+`<sequence><taxon idref="t%d"/>%s</sequence>`, tip, letters)
	}
	return taxa, sequences, present, nil
}

// benchDatedSizes runs to convergence, with no options but the prior, on outbreaks
// that were sampled over two years.
func benchDatedSizes(b *bench) error {
	simulate, err := b.build("simulate")
	if err != nil {
		return err
	}
	for _, tips := range []string{"100", "1000"} {
		data, err := b.run(command{args: append([]string{simulate}, strings.Fields(
			"coalescent --span 2 --size 20 --slope -1.5 --rate 20 --length 20000 --seed 1 --out . --tips "+tips)...)})
		if err != nil {
			return err
		}
		var runs []result
		for _, prior := range []string{"skyline", "skygrid", "exponential", "constant"} {
			r, err := b.converge(prior, filepath.Join(data.dir, "sequences.fa"), "--dates", "names", "--prior", prior)
			if err != nil {
				return err
			}
			runs = append(runs, r)
		}
		b.compare(tips+" dated tips", runs...)
	}
	return nil
}
