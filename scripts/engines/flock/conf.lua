function love.conf(t)
  t.version = "11.3" -- for Data:getFFIPointer
  t.window.title, t.window.width, t.window.height = "Flock", 960, 600
  t.window.msaa = 4
  t.modules.audio, t.modules.sound, t.modules.joystick, t.modules.physics = false, false, false, false
end
