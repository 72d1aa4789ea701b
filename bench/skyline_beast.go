package main

import (
	"fmt"
	"strings"
)

// beastModel imitates infinite sites as Specht and Palacios (2025) do: Jukes-Cantor
// on 100,000 sites at a rate of 1 per sequence. The size is 16, and the operators
// are the classic ones of BEAUti.
const beastModel = `<beast version="2.7" namespace="beast.base.core:beast.base.inference:beast.base.evolution.alignment:beast.base.evolution.tree:beast.base.evolution.tree.coalescent:beast.base.evolution.operator:beast.base.evolution.likelihood:beast.base.evolution.sitemodel:beast.base.evolution.substitutionmodel:beast.base.evolution.branchratemodel">
<data id="variable" spec="Alignment" dataType="nucleotide">%[1]s</data>
<data id="all" spec="FilteredAlignment" data="@variable" filter="-" constantSiteWeights="%[2]d %[2]d %[2]d %[2]d"/>
<run spec="MCMC" chainLength="1000000">
  <state><stateNode id="tree" spec="Tree"><taxonset spec="TaxonSet" alignment="@variable"/></stateNode></state>
  <init spec="ClusterTree" initial="@tree" clusterType="upgma" taxa="@all" clock.rate="1e-5"/>
  <distribution id="posterior" spec="CompoundDistribution">
    <distribution spec="Coalescent">
      <populationModel spec="ConstantPopulation" popSize="16.0"/>
      <treeIntervals spec="beast.base.evolution.tree.TreeIntervals" tree="@tree"/>
    </distribution>
    <distribution spec="TreeLikelihood" data="@all" tree="@tree">
      <siteModel spec="SiteModel"><substModel spec="JukesCantor"/></siteModel>
      <branchRateModel spec="StrictClockModel" clock.rate="1e-5"/>
    </distribution>
  </distribution>
  <operator spec="ScaleOperator" tree="@tree" scaleFactor="0.5" weight="3"/>
  <operator spec="ScaleOperator" tree="@tree" scaleFactor="0.5" rootOnly="true" weight="3"/>
  <operator spec="beast.base.evolution.operator.Uniform" tree="@tree" weight="30"/>
  <operator spec="SubtreeSlide" tree="@tree" weight="15"/>
  <operator spec="Exchange" tree="@tree" weight="15"/>
  <operator spec="Exchange" tree="@tree" isNarrow="false" weight="3"/>
  <operator spec="WilsonBalding" tree="@tree" weight="3"/>
  <logger fileName="beast.trees" logEvery="500" mode="tree"><log idref="tree"/></logger>
</run>
</beast>`

func benchSkylineBEAST(b *bench) error {
	peer, found := b.peer("beast2-mcmc", "beast")
	if !found {
		return nil
	}
	return b.eachHaplotypeSet([]string{"n128-N16"}, func(_ int, set haplotypeSet) error {
		ours, err := b.runSkyline(set.path, "--fixed-size", "16", "--samples", "5000")
		if err != nil {
			return err
		}
		var rows strings.Builder
		for i, row := range set.rows {
			fmt.Fprintf(&rows, "\n<sequence taxon=\"t%d\" value=%q/>", i, row.Letters)
		}
		r, err := b.run(command{
			label: "BEAST 2", args: []string{peer, "-java", "-seed", "1", "model.xml"},
			files: map[string]string{"model.xml": fmt.Sprintf(beastModel, &rows, (100_000-set.data.NumSites())/4)},
		})
		if err != nil {
			return err
		}
		theirs, err := assess(r, "beast.trees", "", 1)
		if err != nil {
			return fmt.Errorf("%w\n%s", err, r.output)
		}
		b.compareEfficiency("n128-N16, fixed size", ours, theirs)
		return nil
	})
}
