// root -l -b -q truncated_floats.C writes the file that tests/test_formats.py reads.
void truncated_floats() {
    TFile file("truncated_floats.root", "RECREATE");
    TTree tree("t", "t");
    Double32_t d32, pair[2];
    Float16_t f16;
    std::vector<std::string> words{"a"};
    tree.Branch("d32", &d32, "d32/d[0,10,16]");
    tree.Branch("f16", &f16, "f16/f");
    tree.Branch("pair", pair, "pair[2]/d");
    tree.Branch("words", &words);
    for (int k = 0; k < 3; k++) {
        d32 = 1.5 * k, f16 = 0.25 * k, pair[0] = k, pair[1] = 2 * k;
        tree.Fill();
    }
    tree.Write();
}
