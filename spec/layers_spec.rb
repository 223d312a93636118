# frozen_string_literal: true

RSpec.describe "The layers" do
  def read(path) = File.read(File.join(Subprocess::ROOT, "ext", path), encoding: "UTF-8")

  def files(pattern) = Dir.glob(pattern, base: File.join(Subprocess::ROOT, "ext"))

  describe "of crates" do
    let(:rows) do
      [%w[element loader], %w[blocks image formats], %w[compiler interpreter], %w[driver simulator], %w[sgc_cuda]]
    end

    def row(crate) = rows.index { _1.include?(crate) }

    it "take in every crate, each directly under ext/" do
      expect(files("**/Cargo.toml").grep_v(%r{/fuzz/})).to match_array(rows.flatten.map { "#{_1}/Cargo.toml" })
    end

    it "let a crate use only those on lower rows" do
      uses = rows.flatten.flat_map do |crate|
        read("#{crate}/Cargo.toml")[/^\[dependencies\]$.*?(?=^\[|\z)/m].scan(/^sgc-(\w+)/).map { [crate, *_1] }
      end

      expect(uses).to include(%w[driver image])
      expect(uses.reject { |user, used| row(used) < row(user) }).to be_empty
    end

    it "keep the simulator and Ruby out of the driver crate's code" do
      code = files("driver/src/**/*.rs").flat_map { read(_1).lines }.grep_v(%r{\A\s*//})

      expect(code.grep(/simulat|magnus|rb_sys/i)).to be_empty
    end
  end

  describe "inside the driver crate" do
    let(:layers) { %w[table context queue memory kernel linalg ranks profile] }

    # The layer of each name at the crate's root.
    let(:homes) do
      exported = read("driver/src/lib.rs").scan(/^(?:pub )?use (\w+)::([^;]+);/).select { layers.include?(_1.first) }
      exported.flat_map { |layer, names| names.scan(/\w+/).product([layer]) }.to_h.merge(layers.to_h { [_1, _1] })
    end

    def code(layer) = files("driver/src/#{layer}/**/*.rs").map { read(_1).gsub(%r{//.*}, "") }.join

    def layers_used_by(code)
      paths = code.scan(/(?:crate|super::super)::(\w+|\{[^;]*)/)
      paths.flatten.flat_map { _1.scan(/\w+/) }.filter_map { homes[_1] }.uniq
    end

    it "take in every module" do
      expect(files("driver/src/*").map { File.basename(_1) }).to match_array([*layers, "lib.rs"])
    end

    it "let a module use only those below it" do
      used = layers.to_h { [_1, layers_used_by(code(_1))] }

      expect(used.fetch("linalg")).to include("table", "context", "queue", "memory")
      expect(used.to_h { |layer, others| [layer, others - layers[..layers.index(layer)]] }.values).to all(be_empty)
    end

    # Such a method could be called from below without naming its layer.
    it "let no module add methods to another's types" do
      strangers = layers.flat_map do |layer|
        code(layer).scan(/^impl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{/) - code(layer).scan(/(?:struct|enum) (\w+)/)
      end

      expect(strangers).to be_empty
    end
  end
end
