# frozen_string_literal: true

# Each example has a process of its own, because all that a process holds counts towards its next collection.
RSpec.describe "Memory that Ruby cannot see" do
  let(:large) { [device.total_mem * 6 / 10, 4 << 30].min }

  def number_from(code) = Integer(output_of("CUDevice.get(0).select; large = #{large}; #{code}"))

  def self.pasts(allocate)
    { "in a new process" => "",
      "after a large free" => "#{allocate}.(large).free",
      "after a refused allocation" => "begin; #{allocate}.(1 << 47) and abort; rescue CUOutOfMemoryError; end" }
  end

  pasts("CUDevice.method(:malloc)")
    .merge("after a context was destroyed" => "CUContext.create(CUDevice.get(0)) { nil }").each do |past, code|
    it "stays small in a loop that drops its arrays, #{past}" do
      expect(number_from(<<~RUBY)).to be_between(32 << 20, [device.total_mem / 4, 2 << 30].min)
        #{code}
        pool, live = CUMemoryPool.create, []
        500.times { |round| live[round % 2] = CUDeviceArray.new(:uint8, 16 << 20, allocator: pool) }
        CUContext.synchronize
        puts pool.stats[:peak_used]
      RUBY
    end
  end

  pasts("->(count) { Buffer.new(:uint8, count) }").each do |past, code|
    it "stays small in a loop that drops its host buffers, #{past}", :simulated do
      expect(number_from(<<~RUBY)).to be_between(16 << 20, 384 << 20)
        #{code}
        native = SGC.const_get(:Internal)::Native
        puts Array.new(40) { Buffer.new(:uint8, 16 << 20, pinned: true) && native.census.to_h["pinned_bytes"] }.max
      RUBY
    end
  end

  { "a large array" => "[large]", "two large arrays" => "[large / 2] * 2",
    "a small array, then a large one" => "[4, large]", "a large array, then a small one" => "[large, 4]" }
    .each do |name, sizes|
    it "costs no collection in a loop that makes and frees #{name}" do
      expect(number_from(<<~RUBY)).to eq(0)
        round = -> { (#{sizes}).map { |nbytes| CUDeviceArray.new(:uint8, nbytes) }.each(&:free) }
        round.call
        GC.start
        before = GC.count
        10.times { round.call }
        puts GC.count - before
      RUBY
    end
  end
end
